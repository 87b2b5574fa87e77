package tier

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"time"
)

// The methods in this file change a supervisor's state. They are called with its lock held.

const (
	// A tier is in a crash loop after crashLoopLength consecutive crashes, each of them
	// within healthyUptime of the start and before any call completed.
	crashLoopLength = 5
	healthyUptime   = 10 * time.Second

	firstBackoff = 100 * time.Millisecond
	maxBackoff   = 10 * time.Second
)

// An attempt is a generation that is starting.
type attempt struct {
	*generation
	cancel context.CancelFunc
	done   chan struct{} // Closed once err is set.
	err    error
}

// startAttempt starts a generation in the background, in place of any that is already starting.
func (s *supervisor) startAttempt(ctx context.Context, from spec) {
	s.cancelAttempt()
	ctx, cancel := context.WithCancel(ctx)
	g := s.registry.newGeneration(s.name, s.generations+1, from)
	g.replaces = s.current
	a := &attempt{generation: g, cancel: cancel, done: make(chan struct{})}
	s.attempt = a
	s.registry.background.Go(func() {
		defer close(a.done)
		defer cancel()
		a.err = g.start(ctx)
	})
}

// cancelAttempt stops the generation that is starting, if there is one.
func (s *supervisor) cancelAttempt() {
	a := s.attempt
	if a == nil {
		return
	}
	s.attempt = nil
	a.cancel()
	s.registry.background.Go(func() {
		<-a.done
		if a.err == nil {
			a.stop()
		}
	})
}

// finishAttempt sends new calls to the generation that has started, or reports why it did not start.
func (s *supervisor) finishAttempt() {
	a := s.attempt
	s.attempt = nil
	if !a.spec.isRestart() {
		s.reloadsFinished, s.runtimeFiles = a.spec.reloads, a.runtimeFiles
	}
	if a.err != nil {
		if s.startErr == nil || s.startErr.Error() != a.err.Error() {
			s.registry.log.Error(a.err.Error())
		}
		s.startErr, s.failed = a.err, s.current == nil
		s.backOff(crashLoopLength)
		return
	}

	s.retire()
	s.current, s.generations, s.failed = a.generation, a.number, false
	s.keepAsLastGood(a.generation) // After a restart too, which frees the earlier copy.
	if !a.spec.isRestart() {
		s.startErr, s.crashErr = nil, nil
	} else if s.tried != nil && s.tried.stamp == a.spec.stamp && reflect.DeepEqual(s.tried.settings, a.spec.settings) {
		s.startErr = nil // The error came from an earlier restart, not from a rejected swap.
	}
	a.logReady()
}

// keepAsLastGood keeps a generation's binary, because the installed one may be broken when a restart needs it.
func (s *supervisor) keepAsLastGood(g *generation) {
	good := g.spec
	good.verifiedCopy = filepath.Join(s.registry.scratch.Path, s.name+".last-good")
	_ = os.Remove(good.verifiedCopy) // If the file remains, Link fails.
	s.lastGood = nil
	if os.Link(g.binary, good.verifiedCopy) == nil {
		s.lastGood = &good
	}
}

// handleCrash reports the exit of the current generation, and schedules the restart.
func (s *supervisor) handleCrash() {
	g := s.current
	if g.served.Load() || s.startErr != nil || time.Since(g.startedAt) > healthyUptime {
		s.failures = 0
	}
	s.backOff(0)
	s.crashErr = g.exitError()
	if s.failures >= crashLoopLength {
		s.failed, s.crashErr = true, fmt.Errorf("crash loop, %d deaths in a row: %w", s.failures, s.crashErr)
	}
	s.registry.log.Error(s.crashErr.Error())
	s.retire()
	if s.attempt != nil && s.lastGood != nil {
		// Restart first, because the new binary may hang. The swap is tried again afterwards.
		s.cancelAttempt()
		s.tried = nil
	}
}

// handleDeletedScratch replaces a generation whose temporary files are gone. Calls wait for the next one.
func (s *supervisor) handleDeletedScratch() {
	s.registry.log.Warn("the tier's temporary files were deleted, so it is started again", "tier", s.name, "folder", s.current.dir)
	s.retire()
	s.retryAt = time.Now().Add(stableDelay) // Whatever deletes them may not have finished.
}

// handleMissing stops a tier whose binary cannot be found.
func (s *supervisor) handleMissing(want *spec) {
	s.stop()
	s.tried, s.reloadsFinished = want, want.reloads
	s.failed, s.startErr = true, s.registry.explainMissing(s.name)
	s.registry.log.Error(s.startErr.Error())
}

// backOff counts a failure and delays the next start. The first failure has no delay, and then the delay doubles.
func (s *supervisor) backOff(minFailures int) {
	s.failures = max(s.failures+1, minFailures)
	s.retryAt = time.Now()
	if s.failures > 1 {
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
	s.cancelAttempt()
	s.retire()
	s.lastGood, s.runtimeFiles, s.crashErr = nil, nil, nil
}

func (s *supervisor) becomeIdle() {
	s.stop()
	s.seen, s.candidates, s.tried = nil, nil, nil
	s.startErr, s.failed, s.reloadsFinished = nil, false, s.reloadsRequested
}
