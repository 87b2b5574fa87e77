package tier

import (
	"context"
	"slices"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/base/watch"
)

// unusedDelay is how long a program or a tier that the app no longer names is kept after its last use.
// Consecutive calls to an older version then share one load.
const unusedDelay = 100 * time.Millisecond

// olderRecheckInterval is how often Follow asks whether it still keeps the right older versions.
const olderRecheckInterval = 10 * time.Second

// Follow keeps the app's tiers started and its program loaded, reloads the program when its packages change, and
// unloads programs that are no longer used. It also keeps the versions loaded that older returns.
// It blocks until ctx ends or the registry is closed. At most one call may be running.
func (r *Registry) Follow(ctx context.Context, older func() []app.Version) {
	packages := watch.NewWatcher()
	defer packages.Close()
	for ctx.Err() == nil && r.ctx.Err() == nil {
		appChanged, tiersChanged := r.state().NextChange(), r.Changes.Next()
		var files []*watch.Set
		keepsOlder := false
		for _, s := range r.appSupervisors() {
			tierFiles, tierKeepsOlder := r.warm(ctx, s, older)
			files, keepsOlder = append(files, tierFiles...), keepsOlder || tierKeepsOlder
		}
		r.Checked.Notify()
		packages.Watch(files...)
		var recheck <-chan time.Time
		if keepsOlder {
			recheck = time.After(olderRecheckInterval)
		}
		select {
		case <-recheck:
		case <-appChanged:
		case <-tiersChanged:
		case <-packages.C:
		case <-r.sweepTimer.C:
			r.sweepScheduled.Store(false)
		case <-ctx.Done():
		case <-r.ctx.Done():
		}
	}
}

// warm loads the app's program into one tier. It returns the files whose change requires loading it again.
func (r *Registry) warm(ctx context.Context, s *supervisor, older func() []app.Version) (files []*watch.Set, keepsOlder bool) {
	lease, err := s.lease(ctx)
	if err != nil {
		return nil, false // The supervisor has logged the error.
	}
	defer lease.Release()
	programs := &lease.generation.programs
	var loaded []*program
	for _, source := range r.sourcesFor(s.name) {
		if p, err := programs.acquire(ctx, source, false); err == nil { // A failed load logs its own error.
			defer programs.release(p)
			loaded = append(loaded, p)
		}
	}
	if len(loaded) > 0 && !slices.Equal(loaded, r.warmed[s.name]) {
		r.warmed[s.name] = loaded
		r.Reloaded.Notify()
	}
	current := r.sourcesFor(s.name) // The app may have changed during the load.
	var standby []Source
	for _, version := range older() {
		standby = append(standby, sourcesOf(version, s.name, r.settings())...)
	}
	programs.sweep(slices.Concat(standby, current))
	for _, source := range standby {
		source.Standby = true
		programs.preload(source)
	}
	for _, source := range current {
		files = append(files, programs.packagesOf(source))
	}
	return files, len(standby) > 0
}

// scheduleSweep makes Follow check the loaded programs within unusedDelay.
func (r *Registry) scheduleSweep() {
	if r.sweepScheduled.CompareAndSwap(false, true) {
		r.sweepTimer.Reset(unusedDelay)
	}
}
