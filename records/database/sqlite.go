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
	walSuffix  = "-wal"

	// In WAL mode, synchronous(NORMAL) keeps every commit when the process dies. A power cut can lose the last few,
	// but never corrupts the file. Without journal_size_limit, the log would never shrink from its largest size.
	// With mode=rw, a new connection does not create a file in place of one that was deleted.
	sqliteOptions = "mode=rw&_txlock=immediate&_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)" +
		"&_pragma=synchronous(NORMAL)&_pragma=journal_size_limit(4194304)"

	idleConnections = 8
)

type sqlite struct {
	sqliteHealth
	pool *sql.DB
	// keeper stays open, because SQLite deletes the log when its last connection closes.
	keeper      *sql.Conn
	statements  sync.Map // Maps the text of a query to its *sql.Stmt.
	changesPath string
	listening   atomic.Bool
	warning     string
}

// SQLiteName returns the name of a data directory's database, as [DB.String] would.
func SQLiteName(dataDir string) string { return "sqlite:" + dataDir }

// ChangesFile returns the path of the file that other processes write to after they have changed a SQLite database.
func ChangesFile(dataDir string) string { return filepath.Join(dataDir, changesFile) }

// HasSQLite reports whether a data directory holds a database.
func HasSQLite(dataDir string) bool {
	info, err := os.Stat(filepath.Join(dataDir, sqliteFile))
	return err == nil && info.Size() > 0
}

// OpenSQLite opens the database in a data directory, creating or migrating it as needed.
func OpenSQLite(ctx context.Context, dataDir string) (*DB, error) {
	backend, err := newSQLite(dataDir)
	if err != nil {
		return nil, err
	}
	if err := backend.start(ctx, filepath.Join(dataDir, "migrate.lock")); err != nil {
		if err = backend.classify(err); !errors.Is(err, ErrDamaged) {
			err = fmt.Errorf("cannot open %s: %w", backend.path, err)
		}
		return nil, errors.Join(err, backend.close())
	}
	c := &connection{backend: backend, name: SQLiteName(dataDir), warning: backend.warning}
	return c.forApp(sqliteApp), nil
}

// newSQLite does not touch the file yet.
func newSQLite(dataDir string) (*sqlite, error) {
	path, err := filepath.Abs(filepath.Join(dataDir, sqliteFile))
	if err != nil {
		return nil, err
	}
	pool, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: sqliteOptions}).String())
	if err != nil {
		return nil, err
	}
	// The number of open connections is not limited, because preparing a statement inside a transaction needs a
	// second connection. The host already limits the number of calls that can ask for one.
	pool.SetMaxIdleConns(idleConnections)
	return &sqlite{sqliteHealth: sqliteHealth{path: path}, pool: pool, changesPath: ChangesFile(dataDir)}, nil
}

func (s *sqlite) start(ctx context.Context, lockPath string) (err error) {
	ctx, cancel := context.WithTimeout(ctx, migrateTimeout)
	defer cancel()
	lock := flock.New(lockPath)
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return fmt.Errorf("waiting for another process to migrate it: %w", err)
	}
	defer lock.Close()

	if err := s.createFile(); err != nil {
		return err
	}
	if err := migrate(ctx, s.pool, goose.DialectSQLite3, "sqlite", riversqlite.New(s.pool)); err != nil {
		return err
	}
	if s.keeper, err = s.pool.Conn(ctx); err != nil {
		return err
	}
	// A connection joins the log with its first read.
	if _, err := s.keeper.ExecContext(ctx, "SELECT 1 FROM sqlite_schema LIMIT 1"); err != nil {
		return err
	}
	return s.rememberFiles()
}

// createFile creates the database's file, since SQLite would make it and its log readable by everyone.
func (s *sqlite) createFile() error {
	// O_EXCL matters: closing a descriptor of an existing file would drop this process's locks on it.
	file, err := os.OpenFile(s.path, os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		return file.Close()
	}
	info, statErr := os.Stat(s.path)
	if statErr != nil {
		return err
	}
	if info.Size() > 0 {
		return nil
	}
	s.warning = s.path + " was empty, so the app starts with no data; if it had some, stop tierhost and restore the file from a backup"
	// SQLite would delete the log of an empty database, and that may be all that is left.
	kept := s.path + walSuffix + ".kept"
	if os.Rename(s.path+walSuffix, kept) == nil {
		s.warning += ". Its log is kept as " + kept
	}
	return nil
}

func (s *sqlite) statement(tx *sql.Tx, query string) (statement, error) {
	if tx == nil {
		if err := s.checkFiles(); err != nil {
			return nil, err
		}
	}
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
func (s *sqlite) begin(_ string, areas []Area) (*transaction, error) {
	check := s.knownOutage
	if areas == nil {
		check = s.checkFiles
	}
	if err := check(); err != nil {
		return nil, err
	}
	tx, err := s.pool.BeginTx(context.Background(), &sql.TxOptions{ReadOnly: areas == nil})
	if err != nil {
		return nil, err
	}
	return &transaction{tx, tx.Commit, tx.Rollback}, nil
}

func (*sqlite) syncBeforeCommit(Tx) error { return nil }

// syncAfterCommit syncs the log, as synchronous(FULL) would; that setting cannot change within a transaction.
// SQLite holds no lock on the log, so closing another descriptor of it is safe.
func (s *sqlite) syncAfterCommit() error {
	log, err := os.OpenFile(s.path+walSuffix, os.O_WRONLY, 0)
	if err == nil {
		err = errors.Join(log.Sync(), log.Close())
	}
	if err != nil {
		return unavailable(err)
	}
	return nil
}

func (*sqlite) now() time.Time             { return time.Now() }
func (*sqlite) ping(context.Context) error { return nil }
func (*sqlite) disconnect()                {}

func (s *sqlite) close() error {
	if s.keeper != nil {
		_ = s.keeper.Close() // This only returns it to the pool.
	}
	return s.pool.Close()
}

func (s *sqlite) queue(string) (riverdriver.Driver[*sql.Tx], string) {
	return riversqlite.New(s.pool), "default"
}
