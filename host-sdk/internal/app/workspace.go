package app

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/tierhost/tierhost/host-sdk/internal/app/config"
	"github.com/tierhost/tierhost/host-sdk/internal/base/notify"
	"github.com/tierhost/tierhost/host-sdk/internal/base/watch"
)

// Location says where an app is. Its paths are absolute.
type Location struct {
	Dir        string
	ConfigFile string // Empty for the plugin.toml in Dir, which is optional.
	// SharedConfigFile, if set, has the settings of all the apps of a host. The app's own file overrides it.
	SharedConfigFile string
	// Label is the app's name in addresses, on a host with several apps.
	Label string
	Env   string // Empty for the default environment.
	// DataDir holds this app's data. It lies in DataRoot, which may hold other apps and environments too, and
	// which neither ops nor visitors may read.
	DataDir, DataRoot string
	// Checkout, if set, has the app's files. Only the settings and the runtimes then come from Dir.
	Checkout Tree
	// Released means that the folder has only settings and packages. [Workspace.Serve] supplies the rest.
	Released bool
}

// A Tree is a folder of files that are not trusted, such as a git commit's. No link in it leads outside.
type Tree struct {
	Root   string
	AppDir string // Root, or a folder in it.
}

// SourceDir returns the folder with the manifest, server/ and tests/.
func (l Location) SourceDir() string { return cmp.Or(l.Checkout.AppDir, l.Dir) }

// SettingsFile returns the path of the settings file, and its name for use in messages.
func (l Location) SettingsFile() (path, name string) {
	if l.ConfigFile == "" {
		return filepath.Join(l.Dir, config.FileName), config.FileName
	}
	return l.ConfigFile, strings.TrimPrefix(l.ConfigFile, l.Dir+"/")
}

// A Workspace follows an app's folder while it is being edited.
type Workspace struct {
	Location
	// Changes is notified after each new State.
	Changes notify.Signal

	log         hclog.Logger
	forceParity bool
	reading     sync.Mutex
	state       atomic.Pointer[State]
}

// OpenWorkspace reads an app, even one with problems. forceParity turns parity on regardless of the settings.
func OpenWorkspace(at Location, forceParity bool, log hclog.Logger) *Workspace {
	w := &Workspace{Location: at, log: log, forceParity: forceParity}
	w.state.Store(w.read(nil))
	return w
}

// Last returns the state that was last read, without checking the disk.
func (w *Workspace) Last() *State { return w.state.Load() }

// Current returns a state that includes every save that has finished.
func (w *Workspace) Current() *State {
	seen := w.Last()
	if !seen.changed() {
		return seen
	}
	asked := time.Now()
	w.reading.Lock()
	defer w.reading.Unlock()
	previous := w.Last()
	if previous.readAt.After(asked) || !previous.changed() {
		return previous
	}
	// The waits are bounded, so that a file that is written continuously cannot block every call.
	start := time.Now()
	saveDeadline, rereadDeadline := start.Add(watch.SaveTimeout), start.Add(watch.SaveTimeout*3/2)
	previous.files.AwaitSave(saveDeadline)
	next := w.read(previous)
	for next.files.Changed() && time.Now().Before(rereadDeadline) {
		next.files.AwaitSave(rereadDeadline)
		previous.files.AwaitSave(saveDeadline)
		next = w.read(previous)
	}
	w.report(previous, next)
	w.publish(next)
	return next
}

// Follow keeps the state current as files are edited. It blocks until ctx ends.
func (w *Workspace) Follow(ctx context.Context) {
	watcher := watch.NewWatcher()
	defer watcher.Close()
	for ctx.Err() == nil {
		w.Current()
		replaced := w.Changes.Next() // A call may read a new state first, and that may have other files to watch.
		state := w.Last()
		watcher.Watch(state.files, state.dirs)
		select {
		case <-watcher.C:
		case <-replaced:
		case <-ctx.Done():
		}
	}
}

// Serve makes later calls use a release.
func (w *Workspace) Serve(release Release) {
	w.reading.Lock()
	defer w.reading.Unlock()
	next := *w.Last()
	next.Version, next.Release = release.Version, release
	w.publish(&next)
}

func (w *Workspace) publish(next *State) {
	w.state.Store(next)
	w.Changes.Notify()
}
