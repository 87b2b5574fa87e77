package jobs

import (
	"cmp"
	"context"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/runner"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/canon"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/runs"
)

// leaseTime is how long a run stays with a host that has gone quiet. Among several
// hosts, it outlasts the time for which a paused one can keep the others from renewing.
func (e *Engine) leaseTime() time.Duration {
	if e.DB.Shared() {
		return 8 * time.Second
	}
	return 3 * time.Second
}

func (e *Engine) leaseEnd(tx database.Tx) int64 { return tx.Now() + e.leaseTime().Milliseconds() }

// giveJob asks for an activation of a queued run, which the caller then stores.
func (e *Engine) giveJob(tx database.Tx, run *runs.Run) (err error) {
	run.Blocked, run.DueAt = false, e.leaseEnd(tx)
	run.JobID, err = e.queue.insert(tx, run.ID)
	return err
}

// move changes a run's status and stores it. A queued run gets its job, and a finished one gives up its concurrency slot.
func (e *Engine) move(tx database.Tx, run *runs.Run, to runs.Status) error {
	heldSlot := run.SlotKey != "" && !run.Blocked
	err := run.Move(to, e.now())
	if err == nil && to == runs.Queued {
		err = e.giveJob(tx, run)
	}
	if err == nil && to.Finished() && run.Durable {
		err = runs.ReleaseWrites(tx, run.ID)
	}
	if err == nil {
		err = runs.Save(tx, run)
	}
	if err != nil || !to.Finished() {
		return err
	}
	if e.RunFinished(); !heldSlot {
		return nil
	}
	next, err := runs.InSlot(tx, run.Op, run.SlotKey, true, 1)
	if err != nil || len(next) == 0 {
		return err
	}
	if err := e.giveJob(tx, next[0]); err != nil {
		return err
	}
	return e.saveOrSetAside(tx, next[0])
}

// pause has a durable run wait until a time, or with 0 for a signal alone.
func (e *Engine) pause(tx database.Tx, run *runs.Run, wakeAt int64) error {
	signalled, err := runs.HasAwaitedSignal(tx, run.ID)
	if err != nil {
		return err
	}
	if run.Nudged || signalled && run.StopIntent == "" || wakeAt > 0 && wakeAt <= e.now() {
		return e.move(tx, run, runs.Queued)
	}
	return e.waitUntil(tx, run, wakeAt)
}

func (e *Engine) waitUntil(tx database.Tx, run *runs.Run, wakeAt int64) error {
	if err := run.Move(runs.Waiting, e.now()); err != nil {
		return err
	}
	run.DueAt = wakeAt
	return runs.Save(tx, run)
}

// intendStop withdraws what the run's steps were asking of people. The caller stores the run.
func intendStop(tx database.Tx, run *runs.Run, status runs.Status, reason error) error {
	run.StopIntent, run.Error = status, errcode.Encode(reason)
	return runs.ReleaseWrites(tx, run.ID)
}

// stop ends a run that is not executing, by way of its undos if it has any. The first reason to stop stands.
func (e *Engine) stop(tx database.Tx, run *runs.Run, status runs.Status, reason error) error {
	if run.StopIntent == "" {
		if err := intendStop(tx, run, status, reason); err != nil {
			return err
		}
	}
	switch hasUndos, err := runs.HasUndos(tx, run.ID); {
	case err != nil:
		return err
	case !hasUndos:
		return e.finish(tx, run)
	case run.Status == runs.Queued:
		return runs.Save(tx, run)
	}
	return e.move(tx, run, runs.Queued)
}

// setAside takes a run that breaks its invariants out of everyone's way, and reports whether it did.
func (e *Engine) setAside(tx database.Tx, run *runs.Run) (bool, error) {
	broken := run.Check()
	if broken == nil {
		return false, nil
	}
	e.Log.Error("a stored run is inconsistent", "run", run.ID, "problem", broken)
	if run.Status.Finished() {
		return true, nil
	}
	run.Error = errcode.Encode(plugin.Errorf(plugin.CodeInternal, "the stored run is inconsistent: %v; look into it, and cancel it", broken))
	run.FinishedAt = 0
	return true, e.move(tx, run, runs.NeedsReview)
}

func (e *Engine) saveOrSetAside(tx database.Tx, run *runs.Run) error {
	if aside, err := e.setAside(tx, run); aside || err != nil {
		return err
	}
	return runs.Save(tx, run)
}

func checkUnfinished(run *runs.Run) error {
	if run.Status.Finished() {
		return plugin.Errorf(plugin.CodeConflict, "run %s has finished: it is %s", run.ID, run.Status)
	}
	return nil
}

// change runs fn on a run that someone has named, which may be a sync run that is not stored yet.
func (e *Engine) change(ctx context.Context, id string, fn func(database.Tx, *runs.Run) error) error {
	e.Recorder.Flush()
	return e.write(ctx, func(tx database.Tx) error {
		run, err := runs.Get(tx, id)
		if err != nil {
			return err
		}
		return fn(tx, run)
	})
}

// Cancel stores the intent to stop a run. From then on it starts no step or effect, except undos.
func (e *Engine) Cancel(ctx context.Context, id string) error {
	err := e.change(ctx, id, func(tx database.Tx, run *runs.Run) error {
		inReview, err := runs.InReview(tx, id)
		switch err := cmp.Or(err, checkUnfinished(run)); {
		case err != nil:
			return err
		case run.Status == runs.NeedsReview && len(inReview) > 0 && run.StopIntent != "":
			return plugin.Errorf(plugin.CodeConflict, "run %s is stopping already, and needs review first; see `tierhost runs show %[1]s`", id)
		case run.Status == runs.NeedsReview && len(inReview) == 0 || run.Check() != nil:
			if _, err := e.setAside(tx, run); err != nil {
				return err
			}
			run.StopIntent = runs.Cancelled
			return e.move(tx, run, runs.Cancelled)
		case run.StopIntent != "":
			return nil
		case run.Status == runs.Running:
			return cmp.Or(intendStop(tx, run, runs.Cancelled, nil), runs.Save(tx, run))
		}
		return e.stop(tx, run, runs.Cancelled, nil)
	})
	e.mu.Lock()
	defer e.mu.Unlock()
	if a := e.active[id]; a != nil && err == nil {
		a.noticeCancel()
	}
	return err
}

// Signal keeps a signal for a durable run, and wakes the run if it waits for that. payload is canonical JSON.
func (e *Engine) Signal(tx database.Tx, run *runs.Run, name string, payload []byte) error {
	if canon.IsNull(payload) {
		payload = []byte("{}")
	}
	payload, err := runner.CheckValue("payload", payload, nil, &e.Workspace.Last().Settings.Limits, plugin.CodeBadRequest)
	if err := cmp.Or(err, checkName("a signal's name", name), checkUnfinished(run)); err != nil {
		return err
	}
	if !run.Durable {
		return plugin.Errorf(plugin.CodeConflict, "run %s is not of a durable op, so it cannot wait for a signal", run.ID)
	}
	if err := runs.AddSignal(tx, run.ID, name, payload, e.now()); err != nil || run.Status != runs.Waiting || run.StopIntent != "" {
		return err
	}
	if awaited, err := runs.HasAwaitedSignal(tx, run.ID); err != nil || !awaited {
		return err
	}
	return e.move(tx, run, runs.Queued)
}

// SendSignal is [Engine.Signal] from outside an op.
func (e *Engine) SendSignal(ctx context.Context, id, name string, payload []byte) error {
	return e.change(ctx, id, func(tx database.Tx, run *runs.Run) error { return e.Signal(tx, run, name, payload) })
}
