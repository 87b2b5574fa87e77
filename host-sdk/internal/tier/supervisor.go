package tier

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/base/notify"
	"github.com/tierhost/tierhost/host-sdk/internal/base/watch"
)

// stableDelay is how long a new binary or new settings must stay unchanged before they are started.
// A binary that is still being copied is therefore left alone.
const stableDelay = 100 * time.Millisecond

// A supervisor is the only owner of a tier: it starts, swaps, restarts and stops its generations.
// This file decides when to do so, and transitions.go does it.
type supervisor struct {
	registry   *Registry
	name       string
	wakeups    chan struct{}
	reconciled notify.Signal // Notified after each call of reconcile.

	mu     sync.Mutex
	demand int       // The number of leases, and of callers that wait for one.
	idleAt time.Time // A tier that is not needed keeps running until then.

	reloadsRequested, reloadsFinished int

	current     *generation
	attempt     *attempt
	generations int // How many have become current.

	seen         *spec      // What the disk and the settings last asked for. It is nil while the tier is idle.
	stableAt     time.Time  // When seen will have been unchanged for long enough.
	candidates   *watch.Set // Every path at which the binary was searched for.
	tried        *spec      // The spec of the last start that was not a restart.
	runtimeFiles *watch.Set // The runtime that tried uses.
	lastGood     *spec      // What a restart runs.

	startErr error // Why tried is not serving.
	crashErr error // How the last generation died.
	failures int   // The number of consecutive crashes and failed starts.
	failed   bool  // Whether calls fail immediately instead of waiting for a start.
	retryAt  time.Time
}

// run reconciles whenever something that the tier depends on changes, until ctx ends.
func (s *supervisor) run(ctx context.Context) {
	files := watch.NewWatcher()
	defer files.Close()
	var announced Status
	for ctx.Err() == nil {
		appChanged := s.registry.state().NextChange()
		var exited, started <-chan struct{}
		var timeout <-chan time.Time
		var scratchFiles *watch.Set

		s.mu.Lock()
		if next := s.reconcile(ctx); !next.IsZero() {
			timeout = time.After(time.Until(next))
		}
		if s.current != nil {
			exited, scratchFiles = s.current.process.Exited(), s.current.scratchFiles
		}
		if s.attempt != nil {
			started = s.attempt.done
		}
		status, candidates, runtimeFiles := s.status(), s.candidates, s.runtimeFiles
		s.mu.Unlock()

		s.reconciled.Notify()
		if status != announced {
			announced = status
			s.registry.Changes.Notify()
		}
		files.Watch(candidates, runtimeFiles, scratchFiles)
		select {
		case <-appChanged:
		case <-files.C:
		case <-timeout:
		case <-s.wakeups:
		case <-exited:
		case <-started:
		case <-ctx.Done():
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.becomeIdle()
}

// wake makes the supervisor reconcile. It never blocks.
func (s *supervisor) wake() {
	select {
	case s.wakeups <- struct{}{}:
	default:
	}
}

// reconcile moves the tier one step towards what the disk and the settings ask for.
// It returns when it must run again even if nothing happens, or the zero time.
func (s *supervisor) reconcile(ctx context.Context) time.Time {
	if s.current != nil && s.current.exited() {
		s.handleCrash()
	}
	if s.current != nil && s.current.scratchFiles.Changed() {
		s.handleDeletedScratch()
	}
	if s.lastGood != nil && s.current == nil && watch.StampOf(s.lastGood.verifiedCopy).Empty() {
		s.lastGood = nil // The installed binary is started instead.
	}
	if s.attempt != nil && isClosed(s.attempt.done) {
		s.finishAttempt()
	}
	now := time.Now()
	if !s.needed() && !now.Before(s.idleAt) {
		s.becomeIdle()
		return time.Time{}
	}

	want := s.observe(now)
	stable := !now.Before(s.stableAt)
	isNew := !reflect.DeepEqual(want, s.tried) || s.runtimeFiles.Changed()
	restarting := s.attempt != nil && s.attempt.spec.isRestart()
	mayRetry := s.attempt == nil && !now.Before(s.retryAt)

	switch {
	case want.path == "" && stable && isNew:
		s.handleMissing(want)
	case mayRetry && s.current == nil && s.lastGood != nil:
		s.startAttempt(ctx, *s.lastGood)
	case want.path == "":
		// There is nothing to start.
	case isNew && stable && !restarting:
		s.tried, s.runtimeFiles, s.failed, s.failures = want, nil, false, 0
		s.startAttempt(ctx, *want)
	case mayRetry && !isNew && (s.current == nil || s.startErr != nil):
		// The cause may have been fixed in a way that no stamp shows, such as by installing a runtime.
		s.startAttempt(ctx, *want)
	}
	return earliestAfter(now, s.stableAt, s.retryAt, s.idleAt)
}

// observe returns what the disk and the settings ask for, and notes when that last changed.
func (s *supervisor) observe(now time.Time) *spec {
	dirs := s.registry.searchPath()
	s.candidates = watch.NewSet(now, dirs.candidates(s.name)...)
	want := &spec{path: dirs.find(s.name), settings: s.registry.settings().Tier(s.name), reloads: s.reloadsRequested}
	want.stamp = watch.StampOf(want.path)
	switch {
	case s.seen == nil || s.seen.reloads != want.reloads:
		s.stableAt = now // The first start and a requested reload do not wait.
	case !reflect.DeepEqual(want, s.seen):
		s.stableAt = now.Add(stableDelay)
	}
	s.seen = want
	return want
}

func (s *supervisor) needed() bool {
	return s.demand > 0 || slices.Contains(s.registry.appTiers(), s.name)
}
func (s *supervisor) ready() bool    { return s.current != nil && !s.current.exited() }
func (s *supervisor) problem() error { return errors.Join(s.startErr, s.crashErr) }

// reload requests a new generation, and waits until it is ready or has failed.
func (s *supervisor) reload(ctx context.Context) error {
	s.mu.Lock()
	s.reloadsRequested++
	request := s.reloadsRequested
	s.mu.Unlock()
	s.wake()
	return s.await(ctx, func() bool { return s.reloadsFinished >= request })
}

// await waits until done returns true. It calls done with the lock held.
func (s *supervisor) await(ctx context.Context, done func() bool) error {
	for {
		s.mu.Lock()
		if done() {
			s.mu.Unlock()
			return nil
		}
		reconciled := s.reconciled.Next()
		s.mu.Unlock()
		select {
		case <-reconciled:
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-s.registry.ctx.Done():
			return ErrClosed
		}
	}
}

// earliestAfter returns the earliest of the times that are after now, or the zero time.
func earliestAfter(now time.Time, times ...time.Time) (earliest time.Time) {
	for _, t := range times {
		if t.After(now) && (earliest.IsZero() || t.Before(earliest)) {
			earliest = t
		}
	}
	return earliest
}

func isClosed(channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}
