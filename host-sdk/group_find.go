package hostsdk

import (
	"cmp"
	"context"
	"fmt"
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

// newAppTime is how long other hosts take on an app that one has added, and that has no release yet. Its first
// upload may go to any of them.
const newAppTime = time.Minute

// A finder adds the apps that have releases, for [GroupOptions.AllReleases].
type finder struct {
	*Group
	storage storage
	// added holds the names of the apps that are not added again, so that a removed one stays removed.
	added map[string]bool
	// logged holds the faults that have been reported.
	logged map[string]bool
}

func (g *Group) startFinding(opening context.Context) error {
	// The name only opens the database.
	storage, err := g.options.Shared.storage(&app.State{Settings: g.settings, Version: app.Version{Manifest: &app.Manifest{Name: "all"}}})
	if err != nil {
		return err
	}
	f := &finder{g, storage, map[string]bool{}, map[string]bool{}}
	changed := g.otherAppChanged.Next()
	if err := f.addNew(opening, false); err != nil {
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
			faults.Report(f.addNew(ctx, true))
		}
	}()
	return nil
}

func (f *finder) addNew(ctx context.Context, areNew bool) error {
	find := f.inPostgres
	if f.storage.url == "" {
		find = f.inFolders
	}
	names, err := find(ctx)
	for _, name := range names {
		if name == "" || f.added[name] || ctx.Err() != nil {
			continue
		}
		if err := f.addRelease(name, areNew); err != nil {
			f.logOnce(fmt.Sprintf("the app %q is not served: %v", name, err))
		} else {
			f.added[name] = true
		}
	}
	return errcode.Add(err)
}

func (f *finder) logOnce(message string) {
	if !f.logged[message] {
		f.logged[message] = true
		f.storage.log.Error(message)
	}
}

// addRelease adds an app unless the group has it.
func (g *Group) addRelease(name string, isNew bool) error {
	_, err := g.Add(Options{Release: name, inGroup: groupPlace{isNew: isNew}})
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
	db := shared.DB(f.storage.app)
	names, err := releases.Apps(db.Direct(), db.Now().Add(-newAppTime).UnixMilli())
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
			dir := datadir.OfEnv(filepath.Join(parent, entry.Name(), inside), shared.Env)
			if !f.apps.Has(entry.Name()) && database.HasSQLite(dir) {
				names = append(names, f.releasedName(ctx, dir, entry.Name()))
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
		f.logOnce(fmt.Sprintf("the app %q in %s is not served; to serve it, name its folder %s", name, dataDir, app.Label(name)))
		return ""
	}
	return name
}
