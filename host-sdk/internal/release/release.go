// Package release makes an app's releases, and keeps a host on the active one.
package release

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/release/packages"
	"github.com/tierhost/tierhost/records"
	"github.com/tierhost/tierhost/records/runs"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/programs"
	"github.com/tierhost/tierhost/records/releases"
)

const maxListed = 1000

func viewOf(r releases.Release) api.Release {
	view := api.Release{
		Number: r.Number, Active: r.Active, Name: r.Name, ProgramVersion: r.ProgramVersion, Commit: r.Commit,
		CreatedAt: time.UnixMilli(r.CreatedAt).UTC(),
	}
	_ = json.Unmarshal([]byte(r.Packages), &view.Packages) // Draft.Activate wrote this JSON, so it is valid.
	return view
}

// List returns the latest releases, newest first.
func List(db *database.DB) ([]api.Release, error) {
	stored, err := releases.List(db.Direct(), maxListed)
	views := []api.Release{}
	for _, r := range stored {
		views = append(views, viewOf(r))
	}
	return views, err
}

// Rollback activates the release with the given number or, if number is 0, the one before the active release.
func Rollback(ctx context.Context, db *database.DB, number int) (view api.Release, err error) {
	err = db.Write(ctx, func(tx database.Tx) error {
		r, err := releases.Rollback(tx, number)
		view = viewOf(r)
		return err
	})
	return view, err
}

// Prune removes the releases before the newest keep, and the packages that nothing needs any more. It spares the active
// release, those that a host serves, and those of unfinished runs.
func (s *Site) Prune(ctx context.Context, keep int) (pruned api.Pruned, err error) {
	hosts, err := s.runningHosts()
	if err != nil {
		return pruned, err
	}
	err = s.DB.Write(ctx, func(tx database.Tx) error {
		unfinished, err := runs.VersionsInUse(tx, "", math.MaxInt32)
		if err != nil {
			return err
		}
		removed, err := releases.Prune(tx, keep, func(r releases.Release) bool {
			isServed := slices.ContainsFunc(hosts, func(h releases.Host) bool { return h.Serving == r.Number })
			return isServed || slices.Contains(unfinished, r.ProgramVersion)
		})
		pruned.Releases = append([]int{}, removed...)
		return err
	})
	if err != nil {
		return pruned, err
	}
	var inUse map[string]bool
	pruned.PackageBytes, err = packages.Prune(ctx, s.DB, func(tx database.Tx) (map[string]bool, error) {
		versions, err := releases.Versions(tx)
		if err != nil {
			return nil, err
		}
		inUse, err = packageSetsInUse(tx, versions...)
		return inUse, err
	})
	if err != nil {
		return pruned, err
	}
	return pruned, s.Packages.Trim(ctx, inUse)
}

// packageSetsInUse returns the package sets of some versions, and those of the unfinished runs.
func packageSetsInUse(tx database.Tx, versions ...string) (map[string]bool, error) {
	unfinished, err := runs.VersionsInUse(tx, "", math.MaxInt32)
	sets := map[string]bool{}
	for _, version := range slices.Concat(versions, unfinished) {
		if err == nil {
			var digest []byte
			digest, err = programs.GetFile(tx, version, app.PackageSetFile)
			sets[string(digest)] = true
		}
	}
	return sets, err
}

// ActiveManifest returns the manifest of the active release, which is empty if there is none.
func ActiveManifest(tx database.Tx) (*app.Manifest, error) {
	active, err := findActive(tx)
	if err != nil || active.Number == 0 {
		return new(app.Manifest), err
	}
	text, err := programs.GetFile(tx, active.ProgramVersion, app.ManifestName)
	if err != nil {
		return nil, err
	}
	version, err := app.RestoreVersion(map[string][]byte{app.ManifestName: text})
	return version.Manifest, err
}

// findActive returns the active release, or one with the number 0 if there is none.
func findActive(tx database.Tx) (releases.Release, error) {
	active, err := releases.Active(tx)
	if refusal, ok := errors.AsType[*records.Refusal](err); ok && refusal.Reason == records.NotFound {
		err = nil
	}
	return active, err
}
