// Package release makes an app's releases, and keeps a host on the active one.
package release

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/app/config"
	"github.com/tierhost/tierhost/host-sdk/internal/tier"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/programs"
	"github.com/tierhost/tierhost/records/releases"
)

const maxListed = 1000

func viewOf(r releases.Release) api.Release {
	view := api.Release{
		Number: r.Number, Active: r.Active, Name: r.Name, ProgramVersion: r.ProgramVersion,
		CreatedAt: time.UnixMilli(r.CreatedAt).UTC(),
	}
	_ = json.Unmarshal([]byte(r.Packages), &view.Packages) // Draft.Store wrote this JSON, so it is valid.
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

// A Draft is a release that is not stored yet.
type Draft struct {
	version  app.Version
	static   *app.Static
	packages []plugin.Package
}

// inventory asks the tiers what a program needs besides its own files. The result is valid even if the program fails
// to load.
func inventory(
	ctx context.Context, tiers *tier.Registry, version app.Version, settings *config.Settings,
) (all plugin.Loaded, firstErr error) {
	for _, entry := range version.Manifest.Entrypoints {
		loaded, err := tiers.Inventory(ctx, entry.Language, tier.SourceOf(version, entry, settings))
		firstErr = cmp.Or(firstErr, err)
		for _, needed := range loaded.Packages {
			if !slices.Contains(all.Packages, needed) {
				all.Packages = append(all.Packages, needed)
			}
		}
		for _, file := range loaded.Project {
			if !slices.ContainsFunc(all.Project, func(f plugin.File) bool { return f.Path == file.Path }) {
				all.Project = append(all.Project, file)
			}
		}
	}
	return all, firstErr
}

// Prepare collects the contents of a release: the program, its static files and the list of its packages.
func Prepare(ctx context.Context, state *app.State, dataDir string, tiers *tier.Registry) (*Draft, error) {
	loaded, err := inventory(ctx, tiers, state.Version, state.Settings)
	if err != nil {
		return nil, err
	}
	static, err := app.ReadStatic(state.Settings.Host.StaticDir, dataDir, state.Settings.Limits.ProgramBytes)
	return &Draft{state.WithProject(loaded.Project), static, append([]plugin.Package{}, loaded.Packages...)}, err
}

// Store adds the release, and makes it active.
func (d *Draft) Store(ctx context.Context, db *database.DB) (view api.Release, err error) {
	packages, _ := json.Marshal(d.packages) // Strings always encode.
	r := releases.Release{
		Name: d.version.Manifest.Name, ProgramVersion: d.version.ID(),
		StaticVersion: d.static.Digest, Packages: string(packages),
	}
	err = db.Write(ctx, func(tx database.Tx) (err error) {
		if err := programs.Put(tx, r.ProgramVersion, d.version.Files); err != nil {
			return err
		}
		if err := programs.Put(tx, r.StaticVersion, func() map[string][]byte { return d.static.Files }); err != nil {
			return err
		}
		r, err = releases.Add(tx, r)
		return err
	})
	return viewOf(r), err
}
