package tier

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"sync"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/base/watch"
)

const (
	pollInterval = 100 * time.Millisecond

	// A tier is in a crash loop after this many deaths in a row, each without a
	// finished call and within steadyAfter of its start.
	crashLoop   = 5
	steadyAfter = 10 * time.Second

	firstBackoff = 100 * time.Millisecond
	maxBackoff   = 10 * time.Second
)

// A supervisor is the one owner of a tier: it starts, swaps, restarts and stops its generations.
type supervisor struct {
	registry *Registry
	name     string
	wake     chan struct{}

	mu      sync.Mutex
	changed chan struct{} // Closed and replaced after each look at the tier.
	demand  int           // Leases, and callers who wait for one.
	reloads int

	current *generation
	attempt *attempt
	count   int // Of the generations that have served.

	seen, tried  *spec      // At the last look, and at the last start that was not a restart.
	runtimeFiles *watch.Set // Of tried.
	lastGood     *spec
	settled      int // The reloads that have had their outcome.

	rejection error // Why tried does not serve.
	crash     error // How the last generation died.
	failures  int   // Deaths and failed starts in a row.
	failed    bool  // Whether calls are refused at once instead of waiting for a start.
	retryAt   time.Time
}

// An attempt is a generation that is starting.
type attempt struct {
	*generation
	cancel context.CancelFunc
	done   chan struct{}
	err    error
}

func (s *supervisor) run(ctx context.Context) {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for polled := false; ctx.Err() == nil; {
		var exited, started <-chan struct{}
		s.mu.Lock()
		s.reconcile(ctx, polled)
		if s.current != nil {
			exited = s.current.process.Exited()
		}
		if s.attempt != nil {
			started = s.attempt.done
		}
		close(s.changed)
		s.changed = make(chan struct{})
		s.mu.Unlock()

		polled = false
		select {
		case <-ticker.C:
			polled = true
		case <-s.wake:
		case <-exited:
		case <-started:
		case <-ctx.Done():
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.goIdle()
}

func (s *supervisor) poke() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// reconcile moves the tier one step towards what the disk and the settings ask for.
func (s *supervisor) reconcile(ctx context.Context, polled bool) {
	if s.current != nil && s.current.exited() {
		s.mourn()
	}
	if s.attempt != nil && isClosed(s.attempt.done) {
		s.conclude()
	}
	if s.demand == 0 && s.registry.appTier() != s.name {
		s.goIdle()
		return
	}

	want := &spec{path: s.registry.searchPath().find(s.name), settings: s.registry.settings().Tier(s.name), reloads: s.reloads}
	want.stamp = watch.StampOf(want.path)
	// A binary that is being copied or replaced is left alone until it has looked the same twice.
	steady := s.seen == nil || s.seen.reloads != want.reloads || polled && reflect.DeepEqual(want, s.seen)
	if polled || steady {
		s.seen = want
	}
	isNew := !reflect.DeepEqual(want, s.tried) || s.runtimeFiles.Changed()
	restarting := s.attempt != nil && s.attempt.spec.copyOf != ""
	mayRetry := s.attempt == nil && !time.Now().Before(s.retryAt)

	switch {
	case want.path == "" && steady && isNew:
		s.stop()
		s.tried, s.failed, s.settled, s.rejection = want, true, want.reloads, s.registry.explainMissing(s.name)
		s.registry.log.Error(s.rejection.Error())
	case mayRetry && s.current == nil && s.lastGood != nil:
		s.begin(ctx, *s.lastGood)
	case want.path == "":
	case isNew && steady && !restarting:
		s.tried, s.runtimeFiles, s.failed, s.failures = want, nil, false, 0
		s.begin(ctx, *want)
	case mayRetry && !isNew && (s.current == nil || s.rejection != nil):
		// What was wrong may be mended where no stamp shows it, as by installing a runtime.
		s.begin(ctx, *want)
	}
}

func (s *supervisor) begin(ctx context.Context, from spec) {
	s.abandon()
	ctx, cancel := context.WithCancel(ctx)
	g := &generation{registry: s.registry, name: s.name, number: s.count + 1, spec: from, replaces: s.current, log: s.registry.log}
	a := &attempt{generation: g, cancel: cancel, done: make(chan struct{})}
	s.attempt = a
	s.registry.background.Go(func() {
		defer close(a.done)
		defer cancel()
		a.err = g.start(ctx)
	})
}

// abandon gives up on a generation that is starting.
func (s *supervisor) abandon() {
	if a := s.attempt; a != nil {
		s.attempt = nil
		a.cancel()
		s.registry.background.Go(func() {
			if <-a.done; a.err == nil {
				a.stop()
			}
		})
	}
}

// conclude moves calls to the generation that has started, or reports why it did not.
func (s *supervisor) conclude() {
	a, log := s.attempt, s.registry.log
	s.attempt = nil
	isRestart := a.spec.copyOf != ""
	if !isRestart {
		s.settled, s.runtimeFiles = a.spec.reloads, a.runtimeFiles
	}
	if a.err != nil {
		if s.rejection == nil || s.rejection.Error() != a.err.Error() {
			log.Error(a.err.Error())
		}
		s.rejection, s.failed = a.err, s.current == nil
		s.backOff(crashLoop)
		return
	}

	s.retire()
	s.current, s.count, s.failed = a.generation, a.number, false
	if !isRestart {
		s.rejection, s.crash = nil, nil
		s.keepAsLastGood(a.generation)
	} else if s.tried != nil && s.tried.stamp == a.spec.stamp && reflect.DeepEqual(s.tried.settings, a.spec.settings) {
		s.rejection = nil // It was of an earlier restart.
	}
	log.Info("tier ready", "tier", s.name, "generation", a.number, "runtime", a.info.RuntimeVersion, "mode", a.info.Mode, "sandbox", a.sandbox())
	for _, warning := range a.info.Warnings {
		log.Warn(fmt.Sprintf("the %s tier: %s", s.name, warning))
	}
	if a.sandbox() == "partial" {
		log.Warn(fmt.Sprintf("the %s tier's sandbox is partial: ops can %s", s.name, a.gaps()))
	}
}

// keepAsLastGood holds on to a binary, as the one on disk may be broken when a restart needs it.
func (s *supervisor) keepAsLastGood(g *generation) {
	good := g.spec
	good.copyOf = filepath.Join(s.registry.scratch.Path, s.name+".last-good")
	_ = os.Remove(good.copyOf) // If it is still there, linking reports it.
	if s.lastGood = &good; os.Link(g.binary, good.copyOf) != nil {
		s.lastGood = nil
	}
}

// mourn deals with the death of the current generation.
func (s *supervisor) mourn() {
	g := s.current
	if g.served.Load() || s.rejection != nil || time.Since(g.startedAt) > steadyAfter {
		s.failures = 0
	}
	s.backOff(0)
	if s.crash = g.death(); s.failures >= crashLoop {
		s.failed, s.crash = true, fmt.Errorf("crash loop, %d deaths in a row: %w", s.failures, s.crash)
	}
	s.registry.log.Error(s.crash.Error())
	s.retire()
	if s.attempt != nil && s.lastGood != nil {
		// The restart comes first, since the newcomer may hang. It is tried again afterwards.
		s.abandon()
		s.tried = nil
	}
}

// backOff puts off the next start: not at all after a first failure, then twice as long each time.
func (s *supervisor) backOff(atLeast int) {
	s.failures = max(s.failures+1, atLeast)
	if s.retryAt = time.Now(); s.failures > 1 {
		s.retryAt = s.retryAt.Add(min(firstBackoff<<min(s.failures-2, 10), maxBackoff))
	}
}

// retire lets the current generation finish its calls, and then stops it.
func (s *supervisor) retire() {
	if g := s.current; g != nil {
		s.current = nil
		s.registry.background.Go(func() {
			g.leases.Wait()
			g.stop()
		})
	}
}

func (s *supervisor) stop() {
	s.abandon()
	s.retire()
	s.lastGood, s.runtimeFiles, s.crash = nil, nil, nil
}

func (s *supervisor) goIdle() {
	s.stop()
	s.seen, s.tried, s.rejection, s.failed, s.settled = nil, nil, nil, false, s.reloads
}

func (s *supervisor) problem() error { return errors.Join(s.rejection, s.crash) }

// await waits until done, which it calls with the lock held, returns true.
func (s *supervisor) await(ctx context.Context, done func() bool) error {
	for {
		s.mu.Lock()
		finished, changed := done(), s.changed
		s.mu.Unlock()
		if finished {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-s.registry.ctx.Done():
			return ErrClosed
		}
	}
}

func isClosed(channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}
