package run

import (
	"context"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/run/executor"
	"github.com/tierhost/tierhost/host-sdk/internal/run/lifecycle"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/canon"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/runs"
)

// change locks a run that someone has named, and calls fn on it.
func (e *Engine) change(ctx context.Context, id string, fn func(database.Tx, *runs.Run) error) error {
	e.History.Flush() // It may be a sync call whose record is not stored yet.
	return e.write(ctx, func(tx database.Tx) error {
		run, err := runs.Lock(tx, id)
		if err != nil {
			return err
		}
		return fn(tx, run)
	})
}

// Cancel tells a run to stop. From then on it starts no step or effect, except in its undos.
func (e *Engine) Cancel(ctx context.Context, id string) error {
	return e.change(ctx, id, e.CancelIn)
}

// CancelIn is [Engine.Cancel] for a run that the caller's transaction has locked.
func (e *Engine) CancelIn(tx database.Tx, run *runs.Run) error {
	tx.OnCommit(func() {
		if a := e.activationOf(run.ID); a != nil {
			a.noticeCancel()
		}
	})
	return e.apply(tx, run, lifecycle.CancelRequested)
}

// CancelWithoutUndos ends a held run at once.
func (e *Engine) CancelWithoutUndos(ctx context.Context, id string) error {
	return e.change(ctx, id, func(tx database.Tx, run *runs.Run) error { return e.apply(tx, run, lifecycle.UndosWaived) })
}

// Signal stores a signal for a durable run, and wakes the run if it waits for that.
func (e *Engine) Signal(ctx context.Context, id, name string, payload []byte) error {
	e.History.Flush()
	return e.write(ctx, func(tx database.Tx) error { return e.SignalIn(tx, id, name, payload) })
}

// SignalIn is [Engine.Signal] within the caller's transaction.
//
// The lock on the run orders a signal and the run's suspension. Whichever comes second sees the other.
func (e *Engine) SignalIn(tx database.Tx, id, name string, payload []byte) error {
	run, err := runs.LockForSignal(tx, id)
	if err != nil {
		return err
	}
	if canon.IsNull(payload) {
		payload = []byte("{}")
	}
	schema, err := e.signalSchema(tx, run, name)
	if err != nil {
		return err
	}
	payload, err = executor.CheckValue("payload", payload, schema, &e.Workspace.Last().Settings.Limits, plugin.CodeBadRequest)
	if err != nil {
		return err
	}
	if err := executor.CheckName("a signal's name", name); err != nil {
		return err
	}
	// If the run can take no signal, the transition refuses it, and this is rolled back.
	if err := runs.AddSignal(tx, id, name, payload, e.now()); err != nil {
		return err
	}
	return e.apply(tx, run, lifecycle.Signalled)
}

// signalSchema returns a signal's schema in the manifest that a run started on, or nil.
func (e *Engine) signalSchema(tx database.Tx, run *runs.Run, name string) (*app.Schema, error) {
	version := e.Workspace.Last().Version
	if run.Durable && version.ID() != run.ProgramVersion {
		var unusable, err error
		if version, unusable, err = e.storedVersion(tx, run.ProgramVersion); unusable != nil || err != nil {
			return nil, err
		}
	}
	if op := version.Manifest.Ops[run.Op]; op != nil {
		return op.Signals[name], nil
	}
	return nil, nil
}
