package database

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"github.com/riverqueue/river/rivermigrate"
	_ "modernc.org/sqlite" // The driver, which needs no cgo.
)

//go:embed migrations
var migrations embed.FS

const (
	// sqliteApp stands for the one app in a data directory, so that renaming it hides nothing.
	sqliteApp  = "local"
	sqliteFile = "tierhost.db"

	// In WAL mode, NORMAL keeps every commit when the process dies. A power cut
	// can lose the last few, and never corrupts the file.
	sqliteOptions = "_txlock=immediate&_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)&_pragma=synchronous(NORMAL)"

	idleConnections = 8
	migrateTimeout  = time.Minute
)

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
	// SQLite would make the file, and so its journal, readable by all. Opening one that exists would drop this process's locks on it.
	if file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		_ = file.Close() // Nothing was written.
	}
	pool, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: sqliteOptions}).String())
	if err != nil {
		return nil, err
	}
	// Open connections have no limit here: preparing inside a transaction takes a
	// second one. The host bounds the calls that can ask for any.
	pool.SetMaxIdleConns(idleConnections)
	if err := migrate(ctx, pool, filepath.Join(dataDir, "migrate.lock")); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot open %s: %w", path, err), pool.Close())
	}
	return &DB{sql: pool, app: sqliteApp, writer: make(chan struct{}, 1)}, nil
}

func migrate(ctx context.Context, pool *sql.DB, lockPath string) error {
	ctx, cancel := context.WithTimeout(ctx, migrateTimeout)
	defer cancel()
	lock := flock.New(lockPath)
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return fmt.Errorf("waiting for another process to migrate it: %w", err)
	}
	defer lock.Close()

	files, err := fs.Sub(migrations, "migrations/sqlite")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectSQLite3, pool, files, goose.WithDisableGlobalRegistry(true), goose.WithTableName("tierhost_migrations"))
	if err != nil {
		return err
	}
	stored, known, err := provider.GetVersions(ctx)
	switch {
	case err != nil:
		return err
	case stored > known:
		return fmt.Errorf("it has schema version %d and this tierhost knows only up to %d; upgrade tierhost", stored, known)
	case stored < known:
		if _, err = provider.Up(ctx); err != nil {
			return err
		}
	}
	// River keeps its own tables, and its own record of their version.
	queue, err := rivermigrate.New(riversqlite.New(pool), &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
	if err == nil {
		_, err = queue.Migrate(ctx, rivermigrate.DirectionUp, nil)
	}
	return err
}
