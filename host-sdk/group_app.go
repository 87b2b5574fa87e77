package hostsdk

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/base/watch"
	"github.com/tierhost/tierhost/host-sdk/internal/release"
	"github.com/tierhost/tierhost/host-sdk/internal/server"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/database"
)

// tierStartWait is how long opening waits for the app's tiers, so that an open app is nearly always a ready one.
const tierStartWait = 3 * time.Second

// A groupApp is one app of a [Group]. While it is closed, this is all that it keeps in memory.
type groupApp struct {
	group    *Group
	options  Options
	dataLock io.Closer
	host     atomic.Pointer[Host] // nil while it is closed.

	// These are set once, when the app's manifest and settings are first found sound.
	attaching sync.Mutex
	storage   *storage
	server    *server.Server // nil on SQLite, where an open app has a server of its own.
	unreserve func()
}

// A failedError says that an app cannot be opened.
type failedError struct {
	cause    error
	released bool
}

func (e failedError) Error() string { return e.cause.Error() }

// Unwrap gives it the code server_unavailable, whatever its cause has.
func (failedError) Unwrap() error { return plugin.Errorf(plugin.CodeUnavailable, "") }

func (a *groupApp) failed(cause error) error {
	if cause == nil {
		return nil
	}
	return failedError{errcode.Add(cause), a.options.Release != ""}
}

// read returns a host that is not open yet, and where its data is.
func (a *groupApp) read(ctx context.Context) (*Host, storage, error) {
	h, err := newHost(a.options)
	if err != nil {
		return nil, storage{}, err
	}
	a.attaching.Lock()
	defer a.attaching.Unlock()
	if a.storage == nil {
		if err := a.attach(ctx, h.workspace.Last()); err != nil {
			return nil, storage{}, err
		}
	}
	h.server, h.sharesServer = a.server, a.server != nil
	return h, *a.storage, nil
}

func (a *groupApp) attach(ctx context.Context, state *app.State) error {
	storage, err := a.options.storage(state)
	if err != nil {
		return err
	}
	if storage.url != "" {
		if !app.IsName(storage.app) {
			return errNoName
		}
		shared, err := a.group.serverFor(ctx, storage)
		if err != nil {
			return err
		}
		changed := func() { a.group.apps.Changed(a.options.inGroup.label) }
		if a.unreserve, err = shared.Reserve(storage.databaseKey(), changed); err != nil {
			return err
		}
		a.server = shared
	}
	a.storage = &storage
	return nil
}

// leave gives up all that a closed app holds.
func (a *groupApp) leave(ctx context.Context) (err error) {
	if a.server != nil {
		a.unreserve()
		err = errcode.Add(release.Withdraw(context.WithoutCancel(ctx), a.server.DB(a.storage.databaseKey())))
	}
	return errors.Join(err, a.dataLock.Close())
}

func (a *groupApp) Prepare(ctx context.Context) (open func(context.Context) error, err error) {
	h, storage, err := a.read(ctx)
	return func(ctx context.Context) error {
		if err := h.open(ctx, storage); err != nil {
			return a.failed(errors.Join(err, h.Close(ctx)))
		}
		starting, cancel := context.WithTimeout(ctx, tierStartWait)
		defer cancel()
		_ = h.Wait(starting) // A tier's failure is the open app's to report.
		a.host.Store(h)
		a.setDoorURL()
		return nil
	}, a.failed(err)
}

func (a *groupApp) setDoorURL() {
	if host, listeners := a.host.Load(), a.group.listeners.Load(); host != nil && listeners != nil {
		host.service.SetDoorURL(listeners.AppURL(a.options.inGroup.label))
	}
}

func (a *groupApp) LastWork() time.Time { return a.host.Load().app.LastWork() }
func (a *groupApp) StopIfIdle() bool    { return a.host.Load().app.StopIfIdle() }

// Close leaves the host in place until it has closed, so that a use that has just begun is told why it is refused.
func (a *groupApp) Close(ctx context.Context) {
	if err := a.host.Load().Close(ctx); err != nil {
		a.options.Logger.Warn("the app did not close cleanly", "error", err)
	}
	a.host.Store(nil)
}

func (a *groupApp) Inspect(ctx context.Context) (outlook server.Outlook, files *watch.Set, err error) {
	at := a.options.location()
	settingsFile, _ := at.SettingsFile()
	files = watch.NewSet(time.Now(), database.ChangesFile(at.DataDir), settingsFile, filepath.Join(at.Dir, app.ManifestName))
	h, storage, err := a.read(ctx)
	switch {
	case err != nil:
	case a.options.Release == "" && storage.url == "" && !database.HasSQLite(storage.dataDir):
		// It has never been opened, and its database is not made just to be looked at.
		if manifest := h.workspace.Last().Manifest; len(manifest.Schedules)+len(manifest.Polls) > 0 {
			outlook.WorkAt = time.Now()
		}
	default:
		err = h.whileClosed(ctx, storage, func(db *database.DB, config server.AppConfig) (err error) {
			outlook, err = server.Inspect(ctx, db, config, !a.options.inGroup.isNew)
			return err
		})
	}
	return outlook, files, a.failed(err)
}

func (a *groupApp) LookAtBranch(ctx context.Context) (needsBuild bool, err error) {
	h, storage, err := a.read(ctx)
	if err == nil {
		err = h.whileClosed(ctx, storage, func(db *database.DB, config server.AppConfig) (err error) {
			needsBuild, err = server.LookAtBranch(ctx, db, config)
			return err
		})
	}
	return needsBuild, err
}

// whileClosed gives use the database of a host that has not been opened.
func (h *Host) whileClosed(ctx context.Context, storage storage, use func(*database.DB, server.AppConfig) error) error {
	config := h.appConfig(storage)
	if h.server != nil {
		return use(h.server.DB(config.Name), config)
	}
	db, err := storage.open(ctx)
	if err != nil {
		return err
	}
	return errors.Join(use(db, config), db.Close())
}
