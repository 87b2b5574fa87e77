package jobs

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/runs"
)

const (
	sweepBatch = 100
	// slowChoresEvery spaces the chores that read more than an index's first entry.
	slowChoresEvery = time.Second
)

// chores is what Sweep remembers from one call to the next.
type chores struct {
	audited          bool
	slowAt, outageAt time.Time
	keepRuns         int
	lastError        string
}

// Sweep does whatever has come due. A host that serves calls it several times a second, from one goroutine.
func (e *Engine) Sweep(ctx context.Context) {
	state, c := e.Workspace.Last(), &e.chores
	if !e.ping(ctx) {
		return
	}
	errs := []error{
		e.queue.work(state.Settings.Host.MaxConcurrentRuns),
		e.Wake(ctx),
		e.each(ctx, e.abandoned, e.recover),
		e.fireSchedules(ctx, state),
	}
	if !c.audited {
		c.audited, errs = true, append(errs, e.audit(ctx), e.write(ctx, func(tx database.Tx) error {
			return runs.PruneStrayWrites(tx, e.Now().Add(-keyLife).UnixMilli())
		}))
	}
	if time.Since(c.slowAt) >= slowChoresEvery {
		c.slowAt = time.Now()
		errs = append(errs, e.prune(ctx, state.Settings.Host.KeepRuns), e.each(ctx,
			func(tx database.Tx) ([]*runs.Run, error) {
				return runs.Stranded(tx, tx.Now(), sweepBatch)
			},
			func(tx database.Tx, run *runs.Run) error {
				if err := e.giveJob(tx, run); err != nil {
					return err
				}
				return runs.Save(tx, run)
			}))
	}
	if err := errors.Join(errs...); err != nil && ctx.Err() == nil && err.Error() != c.lastError {
		c.lastError = err.Error()
		e.Log.Error("background work is held up", "error", err)
	}
}

// ping reports whether the database answers, and logs each change of that.
func (e *Engine) ping(ctx context.Context) bool {
	err := e.DB.Ping(ctx)
	switch wasDown := e.outage.Swap(err != nil); {
	case err != nil && !wasDown && ctx.Err() == nil:
		e.Log.Error(err.Error())
	case err == nil && wasDown:
		e.chores.outageAt = time.Now()
		e.Log.Info("the database answers again")
	}
	return err == nil
}

// InOutage reports whether the last sweep found the database unavailable.
func (e *Engine) InOutage() bool { return e.outage.Load() }

// Wake queues the waiting runs whose time has come.
func (e *Engine) Wake(ctx context.Context) error {
	return e.each(ctx, func(tx database.Tx) ([]*runs.Run, error) { return runs.Due(tx, runs.Waiting, e.now(), sweepBatch) },
		func(tx database.Tx, run *runs.Run) error { return e.move(tx, run, runs.Queued) })
}

// each changes the runs that find gives, which change must take out of its reach. It takes no write lock while there are none.
func (e *Engine) each(ctx context.Context, find func(database.Tx) ([]*runs.Run, error), change func(database.Tx, *runs.Run) error) error {
	found, err := find(e.DB.Direct())
	for more := len(found) > 0; more && err == nil; more = len(found) == sweepBatch {
		err = e.write(ctx, func(tx database.Tx) (err error) {
			if found, err = find(tx); err != nil {
				return err
			}
			for _, run := range found {
				aside, err := e.setAside(tx, run)
				if err == nil && !aside {
					err = change(tx, run)
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
	}
	return err
}

// abandoned finds runs whose lease has run out. This host's own have only been slow to renew it, as after a laptop's sleep.
func (e *Engine) abandoned(tx database.Tx) ([]*runs.Run, error) {
	if time.Since(e.chores.outageAt) < e.leaseTime() {
		return nil, nil // No host could renew anything.
	}
	found, err := runs.Due(tx, runs.Running, tx.Now(), sweepBatch)
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.DeleteFunc(found, func(run *runs.Run) bool { return e.active[run.ID] != nil }), err
}

// audit looks once at every unfinished run, since one that is broken may never come due.
func (e *Engine) audit(ctx context.Context) error {
	for after := ""; ; {
		found, err := runs.Unfinished(e.DB.Direct(), after, sweepBatch)
		if err != nil || len(found) == 0 {
			return err
		}
		for _, run := range found {
			if after = run.ID; run.Check() == nil {
				continue
			}
			if err := e.change(ctx, run.ID, func(tx database.Tx, run *runs.Run) error {
				_, err := e.setAside(tx, run)
				return err
			}); err != nil {
				return err
			}
		}
	}
}

func (e *Engine) prune(ctx context.Context, keep int) (err error) {
	more := e.unpruned.Swap(false) || keep != e.chores.keepRuns
	if e.chores.keepRuns = keep; more {
		e.Recorder.Flush()
	}
	for more && err == nil {
		err = e.write(ctx, func(tx database.Tx) (err error) {
			more, err = runs.Prune(tx, keep, e.now())
			return err
		})
	}
	return err
}
