// Package blob applies an app's rules to its blobs, whether they come from the door, an op or the admin API.
// Package records/blobs stores them.
package blob

import (
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/app/config"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/parity"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/blobs"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/signing"
)

// MaxPage is the most blobs that a page has.
const MaxPage = 100

// A Library holds the blobs of one app.
type Library struct {
	DB     *database.DB
	Signer *signing.Signer
	Now    func() time.Time
	// SpoolDir holds uploads while they arrive, in files that have no name.
	SpoolDir string

	uploads atomic.Int64
}

// Store returns the store, for the operations to which no rule applies.
func (l *Library) Store() *blobs.Store { return blobs.NewStore(l.DB) }

// CheckGrant refuses an app that has not turned blobs on.
func CheckGrant(manifest *app.Manifest, settings *config.Settings) error {
	if manifest.Blobs == nil {
		return plugin.Errorf(plugin.CodeForbidden,
			`the app has no blobs; add "blobs": {} to capabilities.server in %s`, app.ManifestName)
	}
	return parity.Of(settings).Check(parity.Blobs)
}

// Describe returns a blob as callers see it.
func Describe(b blobs.Blob) api.Blob {
	return api.Blob{
		ID: b.ID, Name: b.Name, SHA256: b.SHA256, SizeBytes: b.Size, ContentType: b.ContentType, Member: b.Member,
		CreatedAt: time.UnixMilli(b.CreatedAt).UTC(), Provenance: []byte(b.Provenance),
	}
}

// List returns a page of blobs, newest first.
func List(tx database.Tx, filter blobs.Filter, after api.Cursor, limit int) (api.BlobPage, error) {
	page, before := api.BlobPage{Blobs: []api.Blob{}}, blobs.Blob{CreatedAt: math.MaxInt64}
	if after != "" {
		if _, err := fmt.Sscanf(string(after), "%d/%s", &before.CreatedAt, &before.ID); err != nil {
			return page, errcode.ErrBadCursor
		}
	}
	found, err := blobs.List(tx, filter, before, limit+1)
	for _, b := range found[:min(limit, len(found))] {
		page.Blobs = append(page.Blobs, Describe(b))
	}
	if len(found) > limit {
		last := found[limit-1]
		page.NextCursor = api.Cursor(fmt.Sprintf("%d/%s", last.CreatedAt, last.ID))
	}
	return page, err
}
