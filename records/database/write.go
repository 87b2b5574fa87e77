package database

import (
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"sync/atomic"
	"time"
)

const (
	// importWaitTimeout is how long a write waits for an import.
	importWaitTimeout = 5 * time.Second
	// generalWriters is how many of an app's transactions outside the pools run at once on PostgreSQL.
	generalWriters = 4
	// Writers in these queues may wait long for another host. They are fewer than maxConnections
	// together, so that they cannot hold up the rest.
	poolQueues = 3
	lockQueues = 2
)

// An Area is a part of an app's data that has one writer at a time, across all hosts.
type Area string

const (
	// general is everything outside the pools. Its writers run concurrently; see [DB.Write].
	general Area = ""
	// AllPools excludes the writers of every pool.
	AllPools Area = "pools"
	// Everything excludes all other writers of the app.
	Everything Area = "*"
)

// Pool is the area of one owner's records and files.
func Pool(owner string) Area { return Area("pool " + owner) }

// writerQueues make writers wait in this process, in order. Otherwise SQLite would have them sleep
// and retry, and on PostgreSQL each would occupy a connection.
type writerQueues struct {
	general chan struct{}
	pools   [poolQueues]chan struct{}
	locks   [lockQueues]chan struct{} // For writers that have found a named lock taken.
	imports atomic.Int32              // The writers of AllPools, which take long.
}

func newWriterQueues(shared bool) *writerQueues {
	q := &writerQueues{general: make(chan struct{}, 1)}
	if shared {
		q.general = make(chan struct{}, generalWriters)
	}
	for i := range q.pools {
		q.pools[i] = q.general
		if shared {
			q.pools[i] = make(chan struct{}, 1)
		}
	}
	for i := range q.locks {
		q.locks[i] = make(chan struct{}, 1)
	}
	return q
}

func (q *writerQueues) forPool(area Area) chan struct{} {
	return q.pools[crc32.ChecksumIEEE([]byte(area))%poolQueues]
}

func (q *writerQueues) forLock(key int64) chan struct{} { return q.locks[uint64(key)%lockQueues] }

// enter waits for a writer's turn in a queue, and runs write in it.
func (q *writerQueues) enter(ctx context.Context, queue chan struct{}, area Area, write func() error) error {
	var importTimeout <-chan time.Time
	if q.imports.Load() > 0 {
		importTimeout = time.After(importWaitTimeout)
	}
	if area == AllPools {
		q.imports.Add(1)
		defer q.imports.Add(-1)
	}
	select {
	case queue <- struct{}{}:
		defer func() { <-queue }()
	case <-importTimeout:
		return fmt.Errorf("%w: an import holds it; retry once that is over", ErrUnavailable)
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return write()
}

type guardKey struct{}

// WithGuard makes every write transaction under the returned context begin with guard, which may
// refuse it. A nil guard removes the current one.
func WithGuard(ctx context.Context, guard func(Tx) error) context.Context {
	return context.WithValue(ctx, guardKey{}, guard)
}

// Write runs fn in a transaction on data outside the pools, and commits if fn returns nil.
//
// On PostgreSQL these transactions run concurrently. One that reads and then writes must first lock
// what it reads, with [Tx.RowLock] or [Tx.Lock]. If Tx.Lock finds its lock taken, fn is rolled back
// and runs a second time, so it must change nothing outside the transaction before that call.
func (db *DB) Write(ctx context.Context, fn func(Tx) error) error {
	first := &txState{neverWait: true}
	err := db.write(ctx, db.writers.general, []Area{general}, first, fn)
	if first.takenLock == nil {
		return err
	}
	// It waits in a queue of its own, so that one busy lock cannot occupy all of the host's writers.
	return db.write(ctx, db.writers.forLock(*first.takenLock), []Area{general}, &txState{}, fn)
}

// WriteIn runs fn in a transaction that is the only writer of an area, and commits if fn returns nil.
func (db *DB) WriteIn(ctx context.Context, area Area, fn func(Tx) error) error {
	return db.WriteInAll(ctx, []Area{area}, fn)
}

// WriteInAll is [DB.WriteIn] for several pools at once. With none, it is [DB.Write].
func (db *DB) WriteInAll(ctx context.Context, pools []Area, fn func(Tx) error) error {
	if len(pools) == 0 {
		return db.Write(ctx, fn)
	}
	pools = slices.Sorted(slices.Values(pools)) // Locks that are taken in one order cannot deadlock.
	return db.write(ctx, db.writers.forPool(pools[0]), pools, &txState{}, fn)
}

func (db *DB) write(ctx context.Context, queue chan struct{}, areas []Area, state *txState, fn func(Tx) error) error {
	guard, _ := ctx.Value(guardKey{}).(func(Tx) error)
	err := db.writers.enter(ctx, queue, areas[0], func() error {
		return db.transact(areas, state, func(tx Tx) error {
			if guard != nil {
				if err := guard(tx); err != nil {
					return err
				}
			}
			if err := fn(tx); err != nil || state.takenLock == nil {
				return err
			}
			return errLockTaken // fn has gone on without its lock.
		})
	})
	if err != nil || !state.sync {
		return err
	}
	return db.syncAfterCommit()
}

// WriteStatement is [DB.Write] for a single statement that checks its own conditions. On PostgreSQL it
// takes one round trip where a transaction takes at least four, and does not queue behind transactions.
// No guard applies, and nothing is announced.
func (db *DB) WriteStatement(ctx context.Context, fn func(Tx) error) error {
	if db.shared && ctx.Err() == nil {
		return fn(db.Direct())
	}
	return db.writers.enter(ctx, db.writers.general, general, func() error {
		if err := db.knownOutage(); err != nil {
			return err
		}
		return fn(db.Direct())
	})
}
