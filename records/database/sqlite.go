package database

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	_ "modernc.org/sqlite" // The driver, which needs no cgo.
)

const (
	// sqliteApp is the value of the app column in SQLite. A data directory holds only one app, and a fixed value lets
	// its data survive when the app is renamed.
	sqliteApp  = "local"
	sqliteFile = "tierhost.db"

	// In WAL mode, synchronous(NORMAL) keeps every commit when the process dies. A power cut can lose the last few,
	// but never corrupts the file. Without journal_size_limit, the log would never shrink from its largest size.
	sqliteOptions = "_txlock=immediate&_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)" +
		"&_pragma=synchronous(NORMAL)&_pragma=journal_size_limit(4194304)"

	idleConnections = 8
)

type sqlite struct {
	pool        *sql.DB
	statements  sync.Map // Maps the text of a query to its *sql.Stmt.
	changesPath string
	listening   atomic.Bool
}

// SQLiteName returns the name of a data directory's database, as [DB.String] would.
func SQLiteName(dataDir string) string { return "sqlite:" + dataDir }

// HasSQLite reports whether a data directory holds a database.
func HasSQLite(dataDir string) bool {
	_, err := os.Stat(filepath.Join(dataDir, sqliteFile))
	return err == nil
}

// OpenSQLite opens the database in a data directory, creating or migrating it as needed.
func OpenSQLite(ctx context.Context, dataDir string) (*DB, error) {
	path, err := filepath.Abs(filepath.Join(dataDir, sqliteFile))
	if err != nil {
		return nil, err
	}
	// Create the file first, since SQLite would make it and its journal readable by everyone.
	// O_EXCL matters: closing a descriptor of an existing file would drop this process's locks on it.
	if file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		_ = file.Close() // Nothing was written.
	}
	pool, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: sqliteOptions}).String())
	if err != nil {
		return nil, err
	}
	// The number of open connections is not limited, because preparing a statement inside a transaction needs a
	// second connection. The host already limits the number of calls that can ask for one.
	pool.SetMaxIdleConns(idleConnections)
	if err := migrateSQLite(ctx, pool, filepath.Join(dataDir, "migrate.lock")); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot open %s: %w", path, err), pool.Close())
	}
	backend := &sqlite{pool: pool, changesPath: filepath.Join(dataDir, changesFile)}
	c := &connection{backend: backend, name: SQLiteName(dataDir)}
	return c.forApp(sqliteApp), nil
}

func migrateSQLite(ctx context.Context, pool *sql.DB, lockPath string) error {
	ctx, cancel := context.WithTimeout(ctx, migrateTimeout)
	defer cancel()
	lock := flock.New(lockPath)
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return fmt.Errorf("waiting for another process to migrate it: %w", err)
	}
	defer lock.Close()

	return migrate(ctx, pool, goose.DialectSQLite3, "sqlite", riversqlite.New(pool))
}

func (s *sqlite) statement(tx *sql.Tx, query string) (statement, error) {
	cached, ok := s.statements.Load(query)
	if !ok {
		fresh, err := s.pool.Prepare(query)
		if err != nil {
			return nil, err
		}
		if cached, ok = s.statements.LoadOrStore(query, fresh); ok {
			_ = fresh.Close() // Another goroutine prepared the query first, so this statement was never used.
		}
	}
	if tx == nil {
		return cached.(*sql.Stmt), nil
	}
	return tx.Stmt(cached.(*sql.Stmt)), nil
}

// begin starts a transaction. It takes no lock of its own, because SQLite has one writer at a time.
func (s *sqlite) begin(_ string, area *Area) (*transaction, error) {
	tx, err := s.pool.BeginTx(context.Background(), &sql.TxOptions{ReadOnly: area == nil})
	if err != nil {
		return nil, err
	}
	return &transaction{tx, tx.Commit, tx.Rollback}, nil
}

func (*sqlite) now() time.Time             { return time.Now() }
func (*sqlite) classify(err error) error   { return err }
func (*sqlite) ping(context.Context) error { return nil }
func (*sqlite) knownOutage() error         { return nil }
func (*sqlite) disconnect()                {}
func (s *sqlite) close() error             { return s.pool.Close() }

func (s *sqlite) queue(string) (riverdriver.Driver[*sql.Tx], string) {
	return riversqlite.New(s.pool), "default"
}
