// Package database opens the database that holds an app's data, SQLite or PostgreSQL, and runs
// transactions on it. Statements are the same for both. They use $1 placeholders, and $1 is always the app.
package database

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/riverqueue/river/riverdriver"
)

// ErrUnavailable is wrapped by every error that says the database cannot be reached. A write may have been stored all the same.
var ErrUnavailable = errors.New("the database is unavailable")

// importPatience is how long a write waits for an import.
const importPatience = 5 * time.Second

// A backend is what differs between the two.
type backend interface {
	// statement gives a query as tx, which may be nil, runs it.
	statement(tx *sql.Tx, query string) (statement, error)
	// begin starts a transaction. One that writes is alone in its area from then on.
	begin(area *Area) (*transaction, error)
	// lane gives the one of count lanes in which an area's writers queue.
	lane(area Area, count int) int
	now() time.Time
	explain(error) error
	ping(context.Context) error
	queue() (driver riverdriver.Driver[*sql.Tx], name string)
	sever()
	close() error
}

type statement interface {
	ExecContext(ctx context.Context, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, args ...any) (*sql.Rows, error)
}

type transaction struct {
	*sql.Tx
	commit, release func() error
}

// An Area is a part of an app's data. Its writers take turns, across all hosts, so each may read and then write.
type Area string

const (
	general Area = ""
	// AllPools excludes the writers of every pool.
	AllPools Area = "pools"
	// Everything excludes the writers of all other areas.
	Everything Area = "*"
)

// Pool is the area of one owner's records and files.
func Pool(owner string) Area { return Area("pool " + owner) }

// A DB is one app's view of a database.
type DB struct {
	backend
	app, name string
	// patience bounds a statement. With 0 there is no bound: a local one is short, and watching it costs as much again.
	patience time.Duration
	// lanes let writers queue here, in order, where SQLite would have them sleep and retry, and PostgreSQL hold a connection.
	lanes [4]chan struct{}
	// taken counts the writers of AllPools, which take long.
	taken atomic.Int32
}

func newDB(b backend, app, name string, patience time.Duration) *DB {
	db := &DB{backend: b, app: app, name: name, patience: patience}
	for i := range db.lanes {
		db.lanes[i] = make(chan struct{}, 1)
	}
	return db
}

// String names the database, without a password.
func (db *DB) String() string { return db.name }

// Shared reports whether other hosts may serve from the database too.
func (db *DB) Shared() bool {
	_, shared := db.backend.(*postgres)
	return shared
}

// Now is the database's time, which all its hosts agree on.
func (db *DB) Now() time.Time { return db.now() }

// Ping looks whether the database answers. While it does not, statements fail at once, so whoever pings must go on doing so.
func (db *DB) Ping(ctx context.Context) error { return db.ping(ctx) }

// Queue gives the database as River's driver, and the name of the app's queue.
func (db *DB) Queue() (riverdriver.Driver[*sql.Tx], string) { return db.queue() }

// Sever breaks every connection to a server for good, so that nothing is left waiting for one that does not answer.
func (db *DB) Sever() { db.sever() }

// Close waits for running statements, and closes the database.
func (db *DB) Close() error { return db.close() }

// Direct returns a Tx in which each statement stands alone.
func (db *DB) Direct() Tx { return Tx{db: db, patience: db.patience} }

// Read runs fn on one snapshot of the data.
func (db *DB) Read(fn func(Tx) error) error { return db.transact(nil, fn) }

// Write is [DB.WriteIn] for all that is in no pool.
func (db *DB) Write(ctx context.Context, fn func(Tx) error) error {
	return db.WriteIn(ctx, general, fn)
}

type guardKey struct{}

// WithGuard has every write under the returned context begin with guard, which may refuse it.
func WithGuard(ctx context.Context, guard func(Tx) error) context.Context {
	return context.WithValue(ctx, guardKey{}, guard)
}

// WriteIn runs fn in a transaction, which is stored when WriteIn returns nil.
func (db *DB) WriteIn(ctx context.Context, area Area, fn func(Tx) error) error {
	lane := db.lanes[db.lane(area, len(db.lanes))]
	var impatient <-chan time.Time
	if db.taken.Load() > 0 {
		impatient = time.After(importPatience)
	}
	if area == AllPools {
		db.taken.Add(1)
		defer db.taken.Add(-1)
	}
	select {
	case lane <- struct{}{}:
		defer func() { <-lane }()
	case <-impatient:
		return fmt.Errorf("%w: an import holds it; retry once that is over", ErrUnavailable)
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return db.transact(&area, func(tx Tx) error {
		if guard, guarded := ctx.Value(guardKey{}).(func(Tx) error); guarded {
			if err := guard(tx); err != nil {
				return err
			}
		}
		return fn(tx)
	})
}

func (db *DB) transact(area *Area, fn func(Tx) error) error {
	tx, err := db.begin(area)
	if err != nil {
		return db.explain(err)
	}
	defer func() { _ = tx.release() }() // After a commit there is nothing to roll back.
	if err := fn(Tx{db, tx.Tx, db.patience}); err != nil {
		return err
	}
	return db.explain(tx.commit())
}
