package run

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/run/lifecycle"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/runs"
)

const (
	sweepBatch = 100
	// slowSweepInterval is the least time between two rounds of pruning, or of looking for lost jobs.
	slowSweepInterval = time.Second
	// overdueRetry is how soon a due run is tried again if it could not be handled, as when it was locked.
	overdueRetry = 100 * time.Millisecond
)

// sweeper is what Sweep remembers from one call to the next.
type sweeper struct {
	mayPrune    atomic.Bool  // Whether a run has finished or been activated since the last pruning.
	recoveredAt atomic.Int64 // When the database last came back from an outage, by its clock.

	audited              bool
	prunedAt, requeuedAt time.Time
	keepRuns             int
	filledFor            *app.Manifest // The last one whose concurrency limits were applied to blocked runs.
}

// DatabaseRecovered tells the engine that an outage has ended.
// No host could renew a lease during it, so none is taken for dead until it has had time to.
func (e *Engine) DatabaseRecovered() { e.sweeper.recoveredAt.Store(e.DB.Now().UnixMilli()) }

// Sweep does whatever has come due: it wakes runs, recovers those of dead hosts, replaces lost jobs, and prunes.
// It returns how soon it has more to do if nothing changes, or a negative duration for never.
// It is called from one goroutine, and only on a host that serves.
func (e *Engine) Sweep(ctx context.Context) (next time.Duration, err error) {
	s := &e.sweeper
	due, err := runs.NextDue(e.DB.Direct())
	if err != nil {
		return -1, err
	}
	var errs []error
	if !s.audited {
		auditErr := e.audit(ctx)
		s.audited, errs = auditErr == nil, append(errs, auditErr)
	}
	if due.Queued > 0 {
		e.Queue.Wake() // In case the announcement of a job was lost.
	}
	next = -1
	for _, task := range e.sweepTasks(due) {
		if !task.pending {
			continue
		}
		wait := task.wait
		if wait <= 0 {
			errs = append(errs, task.run(ctx))
			wait = task.retry
		}
		if next < 0 || wait < next {
			next = wait
		}
	}
	return next, errors.Join(errs...)
}

// A sweepTask is one kind of work that comes due.
type sweepTask struct {
	pending bool          // Whether there is any, now or later.
	wait    time.Duration // Until the first of it is due.
	retry   time.Duration // From running it until looking again.
	run     func(context.Context) error
}

func (e *Engine) sweepTasks(due runs.DueTimes) []sweepTask {
	s, dbNow := &e.sweeper, e.DB.Now()
	until := func(millis int64, now time.Time) time.Duration { return time.UnixMilli(millis).Sub(now) }
	afterInterval := func(last time.Time) time.Duration { return slowSweepInterval - time.Since(last) }
	leasesRenewedBy := s.recoveredAt.Load() + e.leaseDuration().Milliseconds()
	state := e.Workspace.Last()
	keepRuns := state.Settings.Host.KeepRuns
	return []sweepTask{
		{state.Manifest != s.filledFor, 0, slowSweepInterval, e.fillSlots},
		{e.holds.mayBeOver.Load(), 0, slowSweepInterval, e.retryHeld},
		{due.Waiting > 0, until(due.Waiting, e.Now()), overdueRetry, e.WakeDueRuns},
		{due.JobWaiters, 0, overdueRetry, e.WakeJobWaiters},
		{due.Running > 0, until(max(due.Running, leasesRenewedBy), dbNow), overdueRetry, e.recoverAbandoned},
		{due.Queued > 0, max(until(due.Queued, dbNow), afterInterval(s.requeuedAt)), slowSweepInterval, e.requeueStranded},
		{s.mayPrune.Load() || keepRuns != s.keepRuns, afterInterval(s.prunedAt), slowSweepInterval, e.prune},
	}
}

// WakeDueRuns queues the waiting runs whose time has come.
func (e *Engine) WakeDueRuns(ctx context.Context) error {
	return e.inBatches(ctx,
		func(tx database.Tx) ([]*runs.Run, error) { return runs.LockDue(tx, runs.Waiting, e.now(), sweepBatch) },
		func(tx database.Tx, run *runs.Run) error { return e.apply(tx, run, lifecycle.Due) })
}

// WakeJobWaiters queues the runs whose ctx.jobs.wait is over. That follows from what is stored, so it does not matter
// whether a job finishes before its waiter suspends or after.
func (e *Engine) WakeJobWaiters(ctx context.Context) error {
	return e.inBatches(ctx,
		func(tx database.Tx) ([]*runs.Run, error) { return runs.LockJobWaiters(tx, sweepBatch) },
		func(tx database.Tx, run *runs.Run) error { return e.apply(tx, run, lifecycle.Due) })
}

// requeueStranded gives a job to the held runs that are due, and replaces the jobs that a host took and then died with.
func (e *Engine) requeueStranded(ctx context.Context) error {
	e.sweeper.requeuedAt = time.Now()
	return e.inBatches(ctx,
		func(tx database.Tx) ([]*runs.Run, error) { return runs.LockStranded(tx, tx.Now(), sweepBatch) },
		e.requeue)
}

// inBatches changes all the runs that lock returns. change must alter a run so that lock no longer returns it.
func (e *Engine) inBatches(
	ctx context.Context, lock func(database.Tx) ([]*runs.Run, error), change func(database.Tx, *runs.Run) error,
) error {
	for {
		var batch []*runs.Run
		err := e.write(ctx, func(tx database.Tx) (err error) {
			if batch, err = lock(tx); err != nil {
				return err
			}
			return e.changeEach(tx, batch, change)
		})
		if err != nil || len(batch) < sweepBatch {
			return err
		}
	}
}

// changeEach changes runs that the transaction has locked, except that it sets inconsistent ones aside.
func (e *Engine) changeEach(tx database.Tx, locked []*runs.Run, change func(database.Tx, *runs.Run) error) error {
	for _, run := range locked {
		setAside, err := e.setAsideIfInconsistent(tx, run)
		if err == nil && !setAside {
			err = change(tx, run)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// recoverAbandoned takes over the runs whose lease has run out. Each has its own transaction,
// because finishing a run locks its concurrency slot, and a batch would lock slots in any order.
func (e *Engine) recoverAbandoned(ctx context.Context) error {
	expired, err := runs.Due(e.DB.Direct(), runs.Running, e.DB.Now().UnixMilli(), sweepBatch)
	if err != nil {
		return err
	}
	for _, found := range expired {
		if e.activationOf(found.ID) != nil {
			continue // This host is only late in renewing it, as after a laptop's sleep.
		}
		err := e.change(ctx, found.ID, func(tx database.Tx, run *runs.Run) error {
			if run.Status != runs.Running || run.DueAt > tx.Now() {
				return nil // It was renewed or recovered before the lock was taken.
			}
			if setAside, err := e.setAsideIfInconsistent(tx, run); setAside || err != nil {
				return err
			}
			return e.apply(tx, run, lifecycle.HostStopped)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// audit runs once. It checks every unfinished run, since an inconsistent one may never come due,
// and removes the writes of sync calls whose host died before it recorded them.
func (e *Engine) audit(ctx context.Context) error {
	for after := ""; ; {
		batch, err := runs.Unfinished(e.DB.Direct(), after, sweepBatch)
		if err != nil {
			return err
		}
		if len(batch) == 0 {
			break
		}
		for _, run := range batch {
			after = run.ID
			if run.Check() == nil {
				continue
			}
			err := e.change(ctx, run.ID, func(tx database.Tx, run *runs.Run) error {
				_, err := e.setAsideIfInconsistent(tx, run)
				return err
			})
			if err != nil {
				return err
			}
		}
	}
	return e.write(ctx, func(tx database.Tx) error {
		return runs.PruneStrays(tx, e.Now().Add(-keyLifetime).UnixMilli())
	})
}

func (e *Engine) prune(ctx context.Context) error {
	s := &e.sweeper
	s.mayPrune.Store(false)
	s.prunedAt, s.keepRuns = time.Now(), e.Workspace.Last().Settings.Host.KeepRuns
	e.History.Flush()
	for more := true; more; {
		err := e.write(ctx, func(tx database.Tx) error {
			moreJobs, err := e.Queue.DeleteTaken(tx)
			if err != nil {
				return err
			}
			more, err = runs.Prune(tx, s.keepRuns, e.now())
			more = more || moreJobs
			return err
		})
		if err != nil {
			s.mayPrune.Store(true)
			return err
		}
	}
	return nil
}
