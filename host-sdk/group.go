package hostsdk

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/app/config"
	"github.com/tierhost/tierhost/host-sdk/internal/app/datadir"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/base/notify"
	"github.com/tierhost/tierhost/host-sdk/internal/group"
	"github.com/tierhost/tierhost/host-sdk/internal/server"
	"github.com/tierhost/tierhost/plugin"
)

// GroupOptions say how a [Group] hosts its apps.
type GroupOptions struct {
	// Shared holds the defaults for the options of each app. Some fields have another meaning:
	//
	//   - AppDir is the host's own folder, by default the working directory. A released app uses the folder of its
	//     name in there, if there is one, and otherwise the host's.
	//   - ConfigFile has the host's addresses, idle_app_timeout and max_open_apps, and settings for all apps, which
	//     an app's own plugin.toml overrides. The default is plugin.toml in AppDir, unless that is an app.
	//   - DataDir, if set, holds each app's data in apps/NAME.
	//
	// Release, Guest and Debugger must not be set.
	Shared Options
	// AllReleases adds each app that has a release or a git link in the shared database or data directory, now or
	// later. The admin API can then add apps too.
	AllReleases bool
	// MakeDataDir makes the host's own data directory at once, and not only for an app that keeps its data there.
	MakeDataDir bool
	// OnAdd, if set, is called with each app that has been added, and its located options.
	OnAdd func(name string, options Options)
	// OnRun is like [Options.OnRun], for all the apps.
	OnRun func(app string, run Run)
}

// A Group hosts several apps, which share nothing but their connections to PostgreSQL. An app opens when it is called
// or has work, and closes when it is idle or its place is needed. A Group is safe for concurrent use.
type Group struct {
	options  GroupOptions // Shared has been located.
	ownData  bool         // Whether an app with a folder of its own keeps its data there.
	settings *config.Settings
	apps     *group.Group[*groupApp]

	membership sync.Mutex // It is held to add or remove an app.
	listeners  atomic.Pointer[Listeners]

	serversMu sync.Mutex
	servers   map[string]*server.Server // By the URL of their database.

	otherAppChanged notify.Signal
	stopFinding     func()
	closeOnce       sync.Once
	closeErr        error
}

// OpenGroup returns a group with no apps, unless AllReleases finds some. The context bounds OpenGroup only.
func OpenGroup(ctx context.Context, options GroupOptions) (g *Group, err error) {
	shared := options.Shared
	if shared.Release != "" || shared.Guest || shared.Debugger != nil {
		return nil, errcode.BadRequest("the options that a group's apps share cannot have Release, Guest or Debugger")
	}
	g = &Group{ownData: shared.DataDir == "", servers: map[string]*server.Server{}, stopFinding: func() {}}
	shared.AppDir, shared.Token = cmp.Or(shared.AppDir, "."), cmp.Or(shared.Token, rand.Text())
	if shared, err = shared.locate(); err != nil {
		return nil, err
	}
	if path := filepath.Join(shared.AppDir, config.FileName); shared.ConfigFile == "" && exists(path) && !isApp(shared.AppDir) {
		shared.ConfigFile = path
	}
	file := config.Load(shared.ConfigFile, shared.ConfigFile, shared.AppDir)
	if len(file.Problems) > 0 {
		return nil, plugin.ProblemsError(plugin.CodeBadRequest, file.Problems...)
	}
	if options.MakeDataDir {
		if err := (storage{dataDir: shared.EnvDataDir(), dataRoot: shared.DataDir}).prepareDir(); err != nil {
			return nil, err
		}
	}
	options.Shared = shared
	g.options, g.settings = options, file.Settings
	host := g.settings.Host
	g.apps = group.New[*groupApp](group.Config{MaxOpen: host.MaxOpenApps, IdleTimeout: host.IdleAppTimeout.Duration(), Log: shared.Logger})
	if options.AllReleases {
		if err := g.startFinding(ctx); err != nil {
			return nil, errors.Join(err, g.Close(ctx))
		}
	}
	return g, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Add adds a working tree, or with Release an app's releases, and returns the app's name as it appears in addresses.
// Options that are not set are the group's. The app stays closed until it is needed.
//
// A name or a data directory that is taken is a conflict. An app with a broken manifest is added as failed, and
// recovers once that is fixed.
func (g *Group) Add(options Options) (name string, err error) {
	if options, err = g.optionsFor(options); err != nil {
		return "", err
	}
	name = options.inGroup.label
	g.membership.Lock()
	defer g.membership.Unlock()
	for _, other := range g.apps.List() {
		if taken := other.App.options; other.Name == name {
			return "", plugin.Errorf(plugin.CodeConflict, "two apps are named %q, this one and %s; change the name in one %s",
				name, cmp.Or(taken.Release, taken.AppDir), app.ManifestName)
		}
	}
	added := &groupApp{group: g, options: options}
	where := options.location()
	if added.dataLock, err = (storage{dataDir: where.DataDir, dataRoot: where.DataRoot}).claimDir(); err != nil {
		return "", err
	}
	if err := g.apps.Add(name, added); err != nil {
		return "", errors.Join(err, added.dataLock.Close())
	}
	if g.options.OnAdd != nil {
		g.options.OnAdd(name, options)
	}
	return name, nil
}

// optionsFor returns an app's options, located and completed with the group's.
func (g *Group) optionsFor(o Options) (_ Options, err error) {
	shared, hasOwnData := g.options.Shared, o.DataDir != ""
	if o.Guest || o.Debugger != nil {
		return o, errcode.BadRequest("an app in a group cannot have Guest or Debugger")
	}
	o = o.withDefaults(shared)
	usesHostDir := false
	if o.Release != "" && o.AppDir == "" {
		o.AppDir = filepath.Join(shared.AppDir, app.Label(o.Release))
		if info, err := os.Stat(o.AppDir); err != nil || !info.IsDir() {
			o.AppDir, o.ConfigFile, usesHostDir = shared.AppDir, cmp.Or(o.ConfigFile, shared.ConfigFile), true
		}
	}
	if o, err = o.Locate(); err != nil {
		return o, err
	}
	label := app.Label(o.Release)
	if o.Release == "" {
		label = app.LabelIn(o.workspace(false).Last().Manifest.Name, o.AppDir)
	}
	if label == "" || len(label) > app.MaxLabelBytes || o.Release != "" && !app.IsName(o.Release) {
		return o, errcode.BadRequest("%.210q cannot be part of an address; give the app a name of 1 to %d letters and digits",
			cmp.Or(o.Release, label), app.MaxLabelBytes)
	}
	o.inGroup.label, o.inGroup.sharedConfigFile = label, shared.ConfigFile
	// A released app's data stays in the host's directory when the app gets a folder of its own.
	inShared := filepath.Join(shared.DataDir, datadir.AppsDir, label)
	if !hasOwnData && (usesHostDir || !g.ownData || o.Release != "" && exists(inShared)) {
		o.DataDir, o.inGroup.dataRoot = inShared, shared.DataDir
	}
	o.Logger, o.AwaitRelease = o.Logger.With("app", label), true
	if onRun := g.options.OnRun; onRun != nil {
		own := o.OnRun
		o.OnRun = func(run Run) {
			if onRun(label, run); own != nil {
				own(run)
			}
		}
	}
	return o, nil
}

// withDefaults fills in the options that mean the same for a group as for an app. One token serves them all.
func (o Options) withDefaults(shared Options) Options {
	o.Database, o.Env, o.Token = cmp.Or(o.Database, shared.Database), cmp.Or(o.Env, shared.Env), shared.Token
	o.SecretKey, o.Logger = cmp.Or(o.SecretKey, shared.SecretKey), cmp.Or(o.Logger, shared.Logger)
	if o.PluginDirs == nil {
		o.PluginDirs = shared.PluginDirs
	}
	if o.Calls == nil {
		o.Calls = shared.Calls
	}
	if o.OnRun == nil {
		o.OnRun = shared.OnRun
	}
	if o.Now == nil {
		o.Now = shared.Now
	}
	return o
}

// Remove closes an app as [Host.Close] does, and forgets it. Its data stays.
func (g *Group) Remove(ctx context.Context, name string) error {
	g.membership.Lock()
	defer g.membership.Unlock()
	removed, err := g.apps.Remove(ctx, app.Label(name))
	if err != nil {
		return err
	}
	return removed.leave(ctx)
}

// Apps describes the apps, sorted by name.
func (g *Group) Apps() []api.AppSummary {
	list := []api.AppSummary{}
	for _, status := range g.apps.List() {
		summary := api.AppSummary{Name: status.Name, State: api.AppClosed, Env: status.App.options.Env}
		if host := status.App.host.Load(); status.IsOpen && host != nil {
			summary = host.service.Summary()
		} else if status.Err != nil {
			summary.State, summary.Problem = api.AppFailed, status.Err.Error()
		}
		list = append(list, summary)
	}
	return list
}

// Use opens an app if it is closed, and keeps it open while it calls use, which must not close the host or keep it.
// An unknown app is not_found. One that has failed, or finds no place within 10 seconds, is server_unavailable.
func (g *Group) Use(ctx context.Context, name string, use func(*Host) error) error {
	held, err := g.apps.Use(ctx, app.Label(name))
	if err != nil {
		return err
	}
	defer held.Release()
	if host := held.App.host.Load(); host != nil {
		return use(host)
	}
	return group.NotFound(name) // It has just been removed.
}

// Token returns the token that the admin handler requires, for all the apps.
func (g *Group) Token() string { return g.options.Shared.Token }

// Close closes every app as [Host.Close] does, and then the listeners. Later calls of Close do nothing.
func (g *Group) Close(ctx context.Context) error {
	g.closeOnce.Do(func() {
		g.stopFinding()
		for _, closed := range g.apps.Close(ctx) {
			g.closeErr = errors.Join(g.closeErr, closed.dataLock.Close())
		}
		if listeners := g.listeners.Load(); listeners != nil {
			listeners.Close()
		}
		g.serversMu.Lock()
		defer g.serversMu.Unlock()
		for _, s := range g.servers {
			g.closeErr = errors.Join(g.closeErr, s.Close(ctx))
		}
	})
	return g.closeErr
}

// serverFor returns the server that the apps of a PostgreSQL database share.
func (g *Group) serverFor(ctx context.Context, storage storage) (*server.Server, error) {
	g.serversMu.Lock()
	s := g.servers[storage.url]
	g.serversMu.Unlock()
	if s != nil {
		return s, nil
	}
	// The mutex is free meanwhile, so that a database that does not answer holds up only its own apps.
	db, err := storage.open(ctx)
	if err != nil {
		return nil, err
	}
	s, err = server.New(ctx, server.Config{DB: db, Log: g.options.Shared.Logger, OnOtherApp: g.otherAppChanged.Notify})
	if err != nil {
		return nil, err
	}
	g.serversMu.Lock()
	defer g.serversMu.Unlock()
	if first := g.servers[storage.url]; first != nil {
		return first, s.Close(ctx)
	}
	g.servers[storage.url] = s
	return s, nil
}
