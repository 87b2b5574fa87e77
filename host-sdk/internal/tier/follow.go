package tier

import (
	"context"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/base/watch"
	"github.com/tierhost/tierhost/host-sdk/internal/parity"
)

// unusedDelay is how long a program or a tier that the app no longer names is kept after its last use.
// Consecutive calls to an older version then share one load.
const unusedDelay = 100 * time.Millisecond

// olderRecheckInterval is how often Follow asks whether it still keeps the right older versions.
const olderRecheckInterval = 10 * time.Second

// Follow keeps the app's tier started and its program loaded, reloads the program when its packages change, and
// unloads programs that are no longer used. It also keeps the versions loaded that older returns.
// It blocks until ctx ends or the registry is closed. At most one call may be running.
func (r *Registry) Follow(ctx context.Context, older func() []app.Version) {
	packages := watch.NewWatcher()
	defer packages.Close()
	for ctx.Err() == nil && r.ctx.Err() == nil {
		appChanged, tiersChanged := r.state().NextChange(), r.Changes.Next()
		files, keepsOlder := r.warm(ctx, older)
		packages.Watch(files)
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

// warm returns the files whose change requires loading the app's program again, or nil if there are none.
func (r *Registry) warm(ctx context.Context, older func() []app.Version) (files *watch.Set, keepsOlder bool) {
	tier := r.appTier()
	lease, err := r.supervisor(tier).lease(ctx)
	if err != nil {
		return nil, false // The supervisor has logged the error.
	}
	defer lease.Release()
	programs := &lease.generation.programs
	if source, ok := r.sourceFor(tier); ok {
		lease.program, _ = programs.acquire(ctx, source, false) // A failed load logs its own error.
	}
	if lease.program != nil && lease.program != r.warmed {
		r.warmed = lease.program
		r.Reloaded.Notify()
	}
	source, _ := r.sourceFor(tier) // The app may have changed during the load.
	var standby []Source
	for _, version := range older() {
		if version.Manifest.Language == tier {
			standby = append(standby, Source{Program: version.Program, Parity: parity.Of(r.settings()).RestrictsProgram(), Standby: true})
		}
	}
	programs.sweep(append(standby, source))
	for _, source := range standby {
		programs.preload(source)
	}
	return programs.packagesOf(source), len(standby) > 0
}

// scheduleSweep makes Follow check the loaded programs within unusedDelay.
func (r *Registry) scheduleSweep() {
	if r.sweepScheduled.CompareAndSwap(false, true) {
		r.sweepTimer.Reset(unusedDelay)
	}
}
