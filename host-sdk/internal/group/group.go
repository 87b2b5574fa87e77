// Package group keeps a bounded number of a host's apps open. It opens an app when it is called or has work, and
// closes it when it is idle or its place is needed.
package group

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/sync/semaphore"

	"github.com/tierhost/tierhost/host-sdk/internal/base/notify"
	"github.com/tierhost/tierhost/host-sdk/internal/base/watch"
	"github.com/tierhost/tierhost/host-sdk/internal/server"
	"github.com/tierhost/tierhost/host-sdk/internal/tier"
	"github.com/tierhost/tierhost/plugin"
)

// An App is what a group needs of one app.
type App interface {
	// Prepare does the part of opening that needs no place, so that a broken app takes none from another.
	Prepare(ctx context.Context) (open func(context.Context) error, err error)
	// LastWork and StopIfIdle are as in [server.App]. They are called only while the app is open, and must not block.
	LastWork() time.Time
	StopIfIdle() bool
	// Close closes an open app. When ctx ends, it cuts running calls short.
	Close(ctx context.Context)
	// Inspect is as in [server.Inspect]. files are those whose change may bring work, and are valid even with an error.
	Inspect(ctx context.Context) (_ server.Outlook, files *watch.Set, _ error)
	// LookAtBranch is as in [server.LookAtBranch].
	LookAtBranch(ctx context.Context) (needsBuild bool, _ error)
}

// Config holds a group's limits.
type Config struct {
	MaxOpen     int
	IdleTimeout time.Duration
	Log         hclog.Logger
}

type phase int

const (
	closed phase = iota
	opening
	open
	closing
)

// An entry is one app of a group. The group's mutex guards its fields.
type entry[A App] struct {
	name  string
	app   A
	phase phase

	users, streams int
	usedAt         time.Time
	// opened is the current or last try to open it.
	opened *attempt
	// These say why it has failed.
	openErr, inspectErr error

	// timer checks for idleness while the app is open, and inspects it while it is closed.
	timer               *time.Timer
	timerDue            time.Time
	files               *watch.Set
	isInspecting        bool
	isOutdated          bool // Something has changed since the inspection began.
	isLooking, isWaking bool
	// restsUntil keeps an app whose work does not go away from taking a place again and again.
	restsUntil time.Time

	ctx    context.Context // It ends when the app is removed.
	cancel context.CancelFunc
	work   sync.WaitGroup
}

// A Group is safe for concurrent use.
type Group[A App] struct {
	config Config
	ctx    context.Context
	stop   context.CancelFunc
	loops  sync.WaitGroup
	// wakers bounds the apps that are being opened for their background work, which could crowd out calls.
	wakers *semaphore.Weighted
	// inspectors and lookers bound the open files and the git processes of closed apps.
	inspectors, lookers *semaphore.Weighted
	// changed is notified when an app changes its phase, and filesChanged when there are other files to watch.
	changed, filesChanged notify.Signal

	mu      sync.Mutex
	entries map[string]*entry[A]
	places  int // How many apps are open, or are opening or closing with a place.
}

// New returns a group with no apps. The caller must close it.
func New[A App](config Config) *Group[A] {
	g := &Group[A]{
		config: config, entries: map[string]*entry[A]{}, wakers: semaphore.NewWeighted(maxWakers),
		inspectors: semaphore.NewWeighted(maxInspectors), lookers: semaphore.NewWeighted(maxLookers),
	}
	g.ctx, g.stop = context.WithCancel(context.Background())
	g.loops.Go(g.followFiles)
	g.loops.Go(g.recheckInTurn)
	return g
}

// Add adds a closed app, and inspects it.
func (g *Group[A]) Add(name string, app A) error {
	g.mu.Lock()
	if g.ctx.Err() != nil {
		g.mu.Unlock()
		return tier.ErrClosed
	}
	e := &entry[A]{name: name, app: app, isInspecting: true}
	e.ctx, e.cancel = context.WithCancel(g.ctx)
	e.timer = time.AfterFunc(time.Hour, func() { g.onTimer(e) })
	e.timer.Stop()
	g.entries[name] = e
	e.work.Add(1)
	g.mu.Unlock()

	defer e.work.Done()
	g.inspect(e)
	return nil
}

// Remove refuses new uses of an app, and closes it. Its running calls may finish until ctx ends.
func (g *Group[A]) Remove(ctx context.Context, name string) (app A, err error) {
	g.mu.Lock()
	e := g.entries[name]
	if e == nil {
		g.mu.Unlock()
		return app, NotFound(name)
	}
	delete(g.entries, name)
	e.cancel()
	g.mu.Unlock()
	g.retire(ctx, e)
	return e.app, nil
}

// retire closes an app whose context has ended.
func (g *Group[A]) retire(ctx context.Context, e *entry[A]) {
	g.mu.Lock()
	e.timer.Stop()
	g.mu.Unlock() // No more work is added from here on.
	e.work.Wait()
	g.mu.Lock()
	isOpen := e.phase == open
	e.phase = closing
	g.mu.Unlock()
	if isOpen {
		e.app.Close(ctx)
		g.freePlace()
	}
	g.filesChanged.Notify()
}

// Close closes all apps, as [Group.Remove] does, and returns them. Later uses are told that the host is stopping.
func (g *Group[A]) Close(ctx context.Context) (apps []A) {
	g.mu.Lock()
	g.stop()
	entries := slices.Collect(maps.Values(g.entries))
	clear(g.entries)
	g.mu.Unlock()
	var retiring sync.WaitGroup
	for _, e := range entries {
		apps = append(apps, e.app)
		retiring.Go(func() { g.retire(ctx, e) })
	}
	retiring.Wait()
	g.loops.Wait()
	return apps
}

// Err returns an error once the group is closing.
func (g *Group[A]) Err() error {
	if g.ctx.Err() != nil {
		return tier.ErrClosed
	}
	return nil
}

// NotFound returns the error for a name that is no app's.
func NotFound(name string) error {
	return plugin.Errorf(plugin.CodeNotFound, "this host has no app named %.70q", name)
}

// A Status describes one app.
type Status[A App] struct {
	Name   string
	App    A
	IsOpen bool
	Err    error // Why it has failed, unless it is open.
}

// List describes the apps, sorted by name.
func (g *Group[A]) List() (list []Status[A]) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(g.entries)) {
		e := g.entries[name]
		list = append(list, Status[A]{name, e.app, e.phase == open || e.phase == closing, e.failure()})
	}
	return list
}

// Has reports whether the group has an app.
func (g *Group[A]) Has(name string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.entries[name] != nil
}

func (e *entry[A]) failure() error {
	if e.phase == open {
		return nil
	}
	return cmp.Or(e.inspectErr, e.openErr)
}
