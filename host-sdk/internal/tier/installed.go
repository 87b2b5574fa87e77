package tier

import (
	"reflect"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/base/watch"
)

// installedTiers is everything that [Registry.Statuses] depends on, other than the supervisors.
type installedTiers struct {
	dirs        searchPath
	binaries    map[string]watch.Stamp // By path.
	entrypoints []app.Entrypoint       // The error for a missing tier quotes their lines.
}

// scanInstalled also returns the files whose change would change the result.
func (r *Registry) scanInstalled() (installedTiers, *watch.Set) {
	manifest, dirs := r.state().Manifest, r.searchPath()
	installed := installedTiers{dirs, map[string]watch.Stamp{}, manifest.Entrypoints}
	files := watch.NewSet(time.Now(), dirs...)
	for _, path := range dirs.entries() {
		files.Add(path) // This includes a symlink whose target does not exist yet.
	}
	for _, name := range dirs.names() {
		path := dirs.find(name)
		installed.binaries[path] = watch.StampOf(path)
	}
	return installed, files
}

// watchInstalled notifies r.Changes when a tier is installed, replaced or removed, until the registry is closed.
func (r *Registry) watchInstalled(announced installedTiers) {
	watcher := watch.NewWatcher()
	defer watcher.Close()
	for {
		appChanged := r.state().NextChange()
		installed, files := r.scanInstalled()
		if !reflect.DeepEqual(installed, announced) {
			announced = installed
			r.Changes.Notify()
		}
		// When the watcher polls, checking the stamps is much cheaper than listing the folders again.
		for changed := false; !changed; {
			watcher.Watch(files)
			select {
			case <-watcher.C:
				changed = files.Changed()
			case <-appChanged:
				changed = true
			case <-r.ctx.Done():
				return
			}
		}
	}
}
