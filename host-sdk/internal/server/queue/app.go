package queue

import (
	"context"
	"sync/atomic"

	"github.com/riverqueue/river"

	"github.com/tierhost/tierhost/records/database"
)

const deleteBatch = 1000

// An AppQueue is one app's part of a [Queue]. It implements run.Queue.
type AppQueue struct {
	queue *Queue
	name  string
	woken atomic.Bool

	activate    func(runID string)
	concurrency int // This and closed are guarded by queue.mu.
	closed      bool
}

// ForApp returns the queue of the app that db is a view of. activate works one job.
func (q *Queue) ForApp(db *database.DB, activate func(runID string)) *AppQueue {
	_, name := db.Queue()
	return &AppQueue{queue: q, name: name, activate: activate}
}

// SetConcurrency says how many of the app's jobs this host works at once. Until the first call, it works none.
func (a *AppQueue) SetConcurrency(jobs int) {
	q := a.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if jobs != a.concurrency && !a.closed {
		a.concurrency, q.apps[a.name] = jobs, a
		q.poke()
	}
}

// Close stops taking the app's jobs. It does not wait for those that are being worked.
func (a *AppQueue) Close() {
	q := a.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	a.closed = true
	delete(q.apps, a.name)
	q.poke()
}

// Insert adds a job, and announces it when the transaction commits.
func (a *AppQueue) Insert(tx database.Tx, runID string) (jobID int64, err error) {
	if !a.queue.started.Load() {
		a.Wake() // River then starts while the rest of the transaction runs.
	}
	options := &river.InsertOpts{Queue: a.name}
	inserted, err := a.queue.inserter.InsertTx(context.Background(), tx.SQL(), activateArgs{runID}, options)
	if err != nil {
		return 0, tx.Classify(err)
	}
	tx.Announce(Topic)
	return inserted.Job.ID, nil
}

// DeleteTaken deletes some of the app's jobs that a host has taken, and reports whether there may be more.
// A job has no use after that: the run's lease says who executes it.
func (a *AppQueue) DeleteTaken(tx database.Tx) (more bool, err error) {
	deleted := 0
	err = tx.Each(`DELETE FROM river_job WHERE id IN (
			SELECT id FROM river_job WHERE state IN ('running', 'completed', 'discarded', 'cancelled')
			AND queue = $2 AND kind = $3 AND $1 <> '' LIMIT $4`+tx.RowLock(database.ForUpdateSkipLocked)+`
		) RETURNING id`,
		[]any{a.name, activateArgs{}.Kind(), deleteBatch}, []any{new(int64)}, func() error {
			deleted++
			return nil
		})
	return deleted == deleteBatch, err
}

// Wake makes River look for the app's jobs. It never blocks.
func (a *AppQueue) Wake() {
	a.woken.Store(true)
	a.queue.poke()
}
