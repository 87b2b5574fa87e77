// Package database opens the database that holds an app's data, and runs
// transactions on it. Statements use $1 placeholders, and $1 is always the app.
package database

import (
	"context"
	"database/sql"
	"errors"
	"sync"
	"time"

	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riversqlite"
)

// A DB is one app's view of a database.
type DB struct {
	sql *sql.DB
	app string

	// writer lets writers queue here, in order, where SQLite would have them sleep and retry.
	writer     chan struct{}
	statements sync.Map // Query text to *sql.Stmt.
}

// A Tx runs statements, each prepared once. They are not interrupted when a
// context ends: each is short, and watching for that costs as much again.
type Tx struct {
	db *DB
	tx *sql.Tx
}

// Direct returns a Tx in which each statement stands alone.
func (db *DB) Direct() Tx { return Tx{db: db} }

// Read runs fn on one snapshot of the data.
func (db *DB) Read(fn func(Tx) error) error { return db.transact(&sql.TxOptions{ReadOnly: true}, fn) }

// Write runs fn in a transaction, which is stored when Write returns nil.
func (db *DB) Write(ctx context.Context, fn func(Tx) error) error {
	select {
	case db.writer <- struct{}{}:
		defer func() { <-db.writer }()
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return db.transact(nil, fn)
}

func (db *DB) transact(options *sql.TxOptions, fn func(Tx) error) error {
	tx, err := db.sql.BeginTx(context.Background(), options)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // After a commit it does nothing.
	if err := fn(Tx{db, tx}); err != nil {
		return err
	}
	return tx.Commit()
}

// Queue gives the database as River's driver.
func (db *DB) Queue() riverdriver.Driver[*sql.Tx] { return riversqlite.New(db.sql) }

// Now is the database's time, in Unix milliseconds.
func (t Tx) Now() int64 { return time.Now().UnixMilli() }

// SQL gives the transaction as River takes it.
func (t Tx) SQL() *sql.Tx { return t.tx }

// Close waits for running statements, and closes the database.
func (db *DB) Close() error { return db.sql.Close() }

func (t Tx) prepare(query string) (*sql.Stmt, error) {
	cached, ok := t.db.statements.Load(query)
	if !ok {
		fresh, err := t.db.sql.Prepare(query)
		if err != nil {
			return nil, err
		}
		if cached, ok = t.db.statements.LoadOrStore(query, fresh); ok {
			_ = fresh.Close() // It was never used.
		}
	}
	if t.tx == nil {
		return cached.(*sql.Stmt), nil
	}
	return t.tx.Stmt(cached.(*sql.Stmt)), nil
}

func (t Tx) withApp(args []any) []any { return append([]any{t.db.app}, args...) }

// Exec runs a statement. Its args begin at $2.
func (t Tx) Exec(query string, args ...any) error {
	statement, err := t.prepare(query)
	if err == nil {
		_, err = statement.Exec(t.withApp(args)...)
	}
	return err
}

// Each scans every row of a query into dest, and then calls row. Its args begin
// at $2. No other statement may run on the transaction meanwhile.
func (t Tx) Each(query string, args, dest []any, row func() error) error {
	statement, err := t.prepare(query)
	if err != nil {
		return err
	}
	rows, err := statement.Query(t.withApp(args)...)
	if err != nil {
		return err
	}
	for err == nil && rows.Next() {
		if err = rows.Scan(dest...); err == nil {
			err = row()
		}
	}
	if err != nil {
		_ = rows.Close() // The first error is the one that matters.
		return err
	}
	return errors.Join(rows.Err(), rows.Close())
}

// Get scans the only row of a query into dest, and reports whether there was one.
func (t Tx) Get(query string, args []any, dest ...any) (found bool, err error) {
	err = t.Each(query, args, dest, func() error {
		found = true
		return nil
	})
	return found, err
}
