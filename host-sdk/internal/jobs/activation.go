package jobs

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/base/clip"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/run/history"
	"github.com/tierhost/tierhost/host-sdk/internal/runner"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/releases"
	"github.com/tierhost/tierhost/records/runs"
)

const (
	renewInterval  = 500 * time.Millisecond
	outagePatience = time.Minute
	// cancelGrace lets a cancelled run's steps finish, so that they get their undos.
	cancelGrace = 2 * time.Second
)

var (
	errFenced    = plugin.Errorf(plugin.CodeConflict, "the run has passed to another activation")
	errCancelled = plugin.Errorf(plugin.CodeConflict, "the run was cancelled")
)

// An activation is one process of a background run, from its claim to its outcome.
type activation struct {
	engine *Engine
	runner.Execution
	journal  *journal // nil unless the run is durable.
	unusable error    // Why it cannot be executed, if it cannot.

	cut       context.CancelCauseFunc
	cancelled sync.Once
}

// Activate executes a queued run until it ends or suspends, and returns the outcome. It does nothing for any other.
func (e *Engine) Activate(ctx context.Context, id string) (outcome runner.Run) {
	start := time.Now()
	ctx, cut := context.WithCancelCause(ctx)
	defer cut(nil)
	defer context.AfterFunc(e.aborted, func() { cut(context.Cause(e.aborted)) })()
	e.mu.Lock()
	if e.draining.Load() {
		e.mu.Unlock()
		return outcome // The next host finds it stranded.
	}
	e.working.Add(1)
	e.mu.Unlock()
	defer e.working.Done()

	a, err := e.claim(ctx, id, cut)
	if a == nil {
		if err != nil {
			e.Log.Error("cannot start a run; it will be tried again", "run", id, "error", err)
		}
		return outcome
	}
	e.mu.Lock()
	e.active[id] = a
	e.mu.Unlock()
	result, failure := a.execute(ctx)

	// If this cannot be stored, the lease runs out and the run is recovered as after a crash.
	var run *runs.Run
	masker := e.Masks.Current()
	err = a.writePatiently(func(tx database.Tx, stored *runs.Run) error {
		run, stored.TierGeneration = stored, cmp.Or(a.Run.TierGeneration, stored.TierGeneration)
		if err := a.Transcript.Save(tx, id, masker); err != nil {
			return err
		}
		return a.conclude(tx, run, result, failure)
	})
	e.mu.Lock()
	if e.active[id] == a {
		delete(e.active, id)
	}
	e.mu.Unlock()
	if err != nil {
		e.Log.Error("cannot store the outcome of a run", "run", id, "error", err)
		return outcome
	}
	outcome = runner.Run{
		ID: id, Op: run.Op, Member: run.Member, Trigger: run.Trigger, Status: run.Status,
		Err: errcode.Decode(run.Error), Logs: masker.Text(a.Echo.String()), Duration: time.Since(start),
	}
	if run.Status == runs.Completed {
		outcome.Result = result
	}
	e.Observe(outcome)
	return outcome
}

// claim takes the lease of a queued run, and reads all that its activation needs. It returns nil for any other run.
func (e *Engine) claim(ctx context.Context, id string, cut context.CancelCauseFunc) (claimed *activation, err error) {
	state := e.Workspace.Last()
	err = e.write(ctx, func(tx database.Tx) error {
		run, err := runs.Get(tx, id)
		if err != nil || run.Status != runs.Queued || run.Blocked {
			return err
		}
		if aside, err := e.setAside(tx, run); aside || err != nil {
			return err
		}
		if state.Release.Number > 0 && run.ProgramVersion != state.ID() {
			// This host has not proved the active release, and may lack its packages. Another job will be made for the run.
			if active, err := releases.Active(tx); err != nil || active.ProgramVersion == run.ProgramVersion {
				run.JobID, run.DueAt = 0, tx.Now()
				return cmp.Or(err, runs.Save(tx, run))
			}
		}
		if err := run.Move(runs.Running, e.now()); err != nil {
			return err
		}
		run.Fence, run.DueAt, run.Nudged = run.Fence+1, e.leaseEnd(tx), false
		own := *run
		own.TierGeneration = 0
		a := &activation{engine: e, cut: cut, Execution: runner.Execution{
			Run: &own, Version: state.Version, Settings: state.Settings, Echo: clip.New(state.Settings.Limits.LogBytes),
		}}
		if e.DB.Shared() {
			a.Guard = func(tx database.Tx) error {
				_, err := a.held(tx)
				return err
			}
		}
		if err := a.load(tx); err != nil {
			return err
		}
		claimed = a
		return runs.Save(tx, run)
	})
	if err != nil {
		claimed = nil
	}
	if err != nil && plugin.AsError(err).Code == plugin.CodeNotFound {
		err = nil // It has finished and been pruned.
	}
	return claimed, err
}

func (a *activation) load(tx database.Tx) error {
	run := a.Run
	input, err := runs.GetDetail(tx, run.ID, runs.Input)
	if a.Input = input.Data; err != nil {
		return err
	}
	if a.Transcript, err = history.ResumeTranscript(tx, run.ID, a.Settings.Limits.LogBytes); err != nil {
		return err
	}
	if a.Version.Program.Err != nil || a.Version.ID() != run.ProgramVersion {
		files, err := runs.GetProgram(tx, run.ProgramVersion)
		if err != nil {
			return err
		}
		a.Version, a.unusable = app.RestoreVersion(files)
	}
	if a.unusable == nil && a.Version.Manifest.Ops[run.Op] == nil {
		a.unusable = errors.New("its stored program has no such op")
	}
	if run.Durable {
		entries, err := runs.Journal(tx, run.ID)
		a.journal = newJournal(a, entries)
		a.Journal = a.journal
		return cmp.Or(err, a.journal.loadWrites(tx))
	}
	return nil
}

func (a *activation) execute(ctx context.Context) ([]byte, *plugin.Error) {
	if a.unusable != nil {
		return nil, plugin.AsError(a.unusable)
	}
	ctx, stop := context.WithCancel(ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() { a.renew(ctx) })
	defer renewing.Wait()
	defer stop()
	if a.journal != nil {
		defer a.journal.close()
	}
	return a.engine.Executor.Execute(ctx, a.Execution)
}

// write runs fn on the run as it is stored, if this activation still holds it.
func (a *activation) write(ctx context.Context, fn func(database.Tx, *runs.Run) error) error {
	return a.engine.write(ctx, func(tx database.Tx) error {
		run, err := a.held(tx)
		if err != nil {
			return err
		}
		return fn(tx, run)
	})
}

// writePatiently is write for an outcome, which is worth waiting out a restart of the database for.
func (a *activation) writePatiently(fn func(database.Tx, *runs.Run) error) error {
	for deadline := time.Now().Add(outagePatience); ; time.Sleep(renewInterval) {
		err := a.write(context.Background(), fn)
		if !errors.Is(err, database.ErrUnavailable) || time.Now().After(deadline) || a.engine.aborted.Err() != nil {
			return err
		}
	}
}

// held gives the run as it is stored, or ends the activation if that has lost it.
func (a *activation) held(tx database.Tx) (*runs.Run, error) {
	run, err := runs.Get(tx, a.Run.ID)
	if err == nil && (run.Fence != a.Run.Fence || run.Status != runs.Running) {
		a.cut(errFenced)
		return nil, errFenced
	}
	return run, err
}

// renew keeps the lease, stores new logs and calls, and learns of a cancellation from elsewhere.
func (a *activation) renew(ctx context.Context) {
	ticker := time.NewTicker(renewInterval)
	defer ticker.Stop()
	for saved := a.Transcript.Progress(); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		progress, masker := a.Transcript.Progress(), a.engine.Masks.Current()
		err := a.write(ctx, func(tx database.Tx, run *runs.Run) error {
			if run.DueAt = a.engine.leaseEnd(tx); run.StopIntent != a.Run.StopIntent {
				a.noticeCancel()
			}
			if progress != saved {
				if err := a.Transcript.Save(tx, run.ID, masker); err != nil {
					return err
				}
			}
			return runs.Save(tx, run)
		})
		if err == nil {
			saved = progress
		}
	}
}

// noticeCancel ends the process: at once for a plain run, and for a durable one unless it has reached its undos in time.
func (a *activation) noticeCancel() {
	a.cancelled.Do(func() {
		switch {
		case a.journal == nil:
			a.cut(errCancelled)
		case a.Run.StopIntent == "":
			time.AfterFunc(cancelGrace, func() {
				if !a.journal.unwinding.Load() {
					a.cut(errCancelled)
				}
			})
		}
	})
}
