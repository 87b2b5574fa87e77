// Package blobs implements ctx.blobs. An op can reach any blob whose id it knows.
package blobs

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/base/duration"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/blob"
	"github.com/tierhost/tierhost/host-sdk/internal/broker"
	"github.com/tierhost/tierhost/host-sdk/internal/broker/reads"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/blobs"
	"github.com/tierhost/tierhost/records/canon"
	"github.com/tierhost/tierhost/records/database"
)

const (
	defaultLinkLifetime = time.Hour
	// minLinkAge keeps a very short link from running its live op without pause.
	minLinkAge = 250 * time.Millisecond
)

type handlers struct{ *blob.Library }

// Handlers returns the calls of ctx.blobs.
func Handlers(library *blob.Library) []broker.Handler {
	h := handlers{library}
	return []broker.Handler{
		{Name: "blobs_put", Serve: granted(h.put)},
		{Name: "blobs_delete", Serve: granted(h.delete)},
		{Name: "blobs_get", Serve: granted(h.get), ReadOnly: true},
		{Name: "blobs_info", Serve: granted(h.info), ReadOnly: true},
		{Name: "blobs_list", Serve: granted(h.list), ReadOnly: true},
		{Name: "blobs_url", Serve: granted(h.url), ReadOnly: true},
	}
}

// granted checks the grant, and passes on the id that the call names, if any.
func granted(
	serve func(ctx context.Context, call *broker.Call, id string) ([]byte, error),
) func(context.Context, *broker.Call) ([]byte, error) {
	return func(ctx context.Context, call *broker.Call) ([]byte, error) {
		id, idErr := call.Args.String("id")
		if err := cmp.Or(blob.CheckGrant(call.Manifest, call.Settings), idErr); err != nil {
			return nil, err
		}
		return serve(ctx, call, id)
	}
}

func checkCallSize(call *broker.Call, size int64) error {
	if limit := call.Settings.Limits.BlobCallBytes; size > limit {
		return plugin.Errorf(plugin.CodePayloadTooLarge,
			"the blob is %d bytes and limits.blob_call_bytes is %d; pass it by an upload and ctx.blobs.url, or raise the limit",
			size, limit)
	}
	return nil
}

func (h handlers) put(ctx context.Context, call *broker.Call, _ string) ([]byte, error) {
	data, dataErr := call.Content()
	options, optionsErr := call.Args.Options("options", "name")
	name, nameErr := options.String("name")
	if err := cmp.Or(dataErr, optionsErr, nameErr, checkCallSize(call, int64(len(data)))); err != nil {
		return nil, err
	}
	upload := blob.Upload{Manifest: call.Manifest, Settings: call.Settings, Member: call.Member, Name: name}
	upload.Provenance = &blob.Provenance{Run: call.RunID}
	stored, err := h.Put(ctx, upload, data)
	if err != nil {
		return nil, err
	}
	return broker.Encode(stored)
}

func (h handlers) delete(ctx context.Context, _ *broker.Call, id string) ([]byte, error) {
	deleted, err := h.Store().Delete(ctx, id)
	return fmt.Appendf(nil, `{"deleted":%t}`, deleted), err
}

func (h handlers) info(ctx context.Context, call *broker.Call, id string) ([]byte, error) {
	return call.Read(ctx, h.DB, reads.Read{Topic: blobs.Topic, Fetch: func(_ context.Context, tx database.Tx) ([]byte, error) {
		found, err := blobs.Find(tx, id)
		if err != nil {
			return nil, err
		}
		return broker.Encode(blob.Describe(found))
	}})
}

// get has only the blob's existence tracked, since its bytes never change.
func (h handlers) get(ctx context.Context, call *broker.Call, id string) ([]byte, error) {
	if _, err := h.info(ctx, call, id); err != nil {
		return nil, err
	}
	_, data, err := Load(h.Library, call, id)
	return broker.EncodeBytes(data), err
}

// Load reads a blob into memory for a host call.
func Load(library *blob.Library, call *broker.Call, id string) (blobs.Blob, []byte, error) {
	found, err := blobs.Find(library.DB.Direct(), id)
	if err := cmp.Or(blob.CheckGrant(call.Manifest, call.Settings), err, checkCallSize(call, found.Size)); err != nil {
		return found, nil, err
	}
	data := make([]byte, found.Size)
	_, err = io.ReadFull(library.Store().Open(found), data)
	return found, data, err
}

// list shows a member their own blobs, or it would give away the ids of the others.
func (h handlers) list(ctx context.Context, call *broker.Call, _ string) ([]byte, error) {
	after, limit, err := call.Page(blob.MaxPage)
	if err != nil {
		return nil, err
	}
	member := call.Member
	if member == app.SystemMember {
		member = ""
	}
	return call.Read(ctx, h.DB, reads.Read{Topic: blobs.Topic, Fetch: func(_ context.Context, tx database.Tx) ([]byte, error) {
		page, err := blob.List(tx, blobs.Filter{Member: member}, api.Cursor(after), limit)
		if err != nil {
			return nil, err
		}
		return broker.Encode(page)
	}})
}

// url makes a link. A live result keeps its link for half of that one's lifetime, so that a page neither loads its
// images again at each change nor holds a link that has expired.
func (h handlers) url(ctx context.Context, call *broker.Call, id string) ([]byte, error) {
	options, err := call.Args.Options("options", "expires")
	if err != nil {
		return nil, err
	}
	lifetime := defaultLinkLifetime
	if value := options.Value("expires"); !canon.IsNull(value) {
		var isValid bool
		if lifetime, isValid = duration.Parse(value); !isValid {
			return nil, errcode.BadRequest("expires %.50s is not a duration; %s", value, duration.Remedy)
		}
	}
	settings, until := call.Settings, time.Time{}
	fetch := func(ctx context.Context, tx database.Tx) ([]byte, error) {
		if _, err := blobs.Find(tx, id); err != nil {
			return nil, err
		}
		if now := h.Now(); until.Sub(now) < lifetime/2 {
			until = now.Add(lifetime)
		}
		link, err := h.Link(ctx, settings, id, until)
		return canon.AppendString(nil, link), err
	}
	return call.Read(ctx, h.DB, reads.Read{Topic: blobs.Topic, MaxAge: max(lifetime/8, minLinkAge), Fetch: fetch})
}
