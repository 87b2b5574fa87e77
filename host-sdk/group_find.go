package hostsdk

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/app/datadir"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/base/faultlog"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/releases"
)

// findInterval is how often a group looks for new apps unasked. On PostgreSQL it is also told of them.
const findInterval = 30 * time.Second

// A finder adds the apps that have releases, for [GroupOptions.AllReleases].
type finder struct {
	*Group
	storage storage
	// seen holds the names, and on SQLite the folders, that are not tried again. So a removed app stays removed.
	seen map[string]bool
}

func (g *Group) startFinding(opening context.Context) error {
	// The name only opens the database.
	storage, err := g.options.Shared.storage(&app.State{Settings: g.settings, Version: app.Version{Manifest: &app.Manifest{Name: "all"}}})
	if err != nil {
		return err
	}
	f := &finder{g, storage, map[string]bool{}}
	changed := g.otherAppChanged.Next()
	if err := f.addNew(opening); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	stopped := make(chan struct{})
	g.stopFinding = func() {
		stop()
		<-stopped
	}
	go func() {
		defer close(stopped)
		faults := faultlog.Log{Logger: storage.log, Message: "cannot look for new apps"}
		for {
			select {
			case <-changed:
			case <-time.After(findInterval):
			case <-ctx.Done():
				return
			}
			changed = g.otherAppChanged.Next()
			faults.Report(f.addNew(ctx))
		}
	}()
	return nil
}

func (f *finder) addNew(ctx context.Context) error {
	find := f.inPostgres
	if f.storage.url == "" {
		find = f.inFolders
	}
	names, err := find(ctx)
	for _, name := range names {
		if name == "" || f.seen[name] || ctx.Err() != nil {
			continue
		}
		f.seen[name] = true
		if err := f.addRelease(name); err != nil {
			f.storage.log.Error("the app is not served: "+err.Error(), "app", name)
		}
	}
	return errcode.Add(err)
}

// addRelease adds an app unless the group has it.
func (g *Group) addRelease(name string) error {
	_, err := g.Add(Options{Release: name})
	for _, status := range g.apps.List() {
		if status.App.options.Release == name {
			return nil
		}
	}
	return err
}

func (f *finder) inPostgres(ctx context.Context) ([]string, error) {
	shared, err := f.serverFor(ctx, f.storage)
	if err != nil {
		return nil, err
	}
	names, err := releases.Apps(shared.DB(f.storage.app).Direct())
	for i, key := range names {
		names[i] = app.NameInDatabase(key, f.storage.env)
	}
	return names, err
}

// inFolders looks into each data directory that [Group.Add] could give to a released app.
func (f *finder) inFolders(ctx context.Context) (names []string, _ error) {
	shared := f.options.Shared
	look := func(parent, inside string) {
		entries, _ := os.ReadDir(parent) // There may be no app yet.
		for _, entry := range entries {
			dir := Options{DataDir: filepath.Join(parent, entry.Name(), inside), Env: shared.Env}.EnvDataDir()
			if has, _ := f.apps.Has(entry.Name()); !has && !f.seen[dir] && database.HasSQLite(dir) {
				name := f.releasedName(ctx, dir, entry.Name())
				names, f.seen[dir] = append(names, name), name != ""
			}
		}
	}
	look(filepath.Join(shared.DataDir, datadir.AppsDir), "")
	if f.ownData {
		look(shared.AppDir, datadir.Name)
	}
	return names, nil
}

// releasedName returns the name of the app in a data directory, or "" if it has neither a release nor a link.
func (f *finder) releasedName(ctx context.Context, dataDir, folder string) string {
	db, err := database.OpenSQLite(ctx, dataDir)
	if err != nil {
		return folder // It is listed as failed, with the reason.
	}
	defer db.Close()
	active, _ := releases.Active(db.Direct())
	if link, _ := releases.GetLink(db.Direct()); link.Repo == "" && active.Name == "" {
		return ""
	}
	name := cmp.Or(active.Name, folder)
	if app.Label(name) != folder {
		f.storage.log.Warn("an app is not served, as its folder has another name", "folder", dataDir, "rename_to", app.Label(name))
		return ""
	}
	return name
}
