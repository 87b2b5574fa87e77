package database

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"io/fs"
	"log/slog"
	"time"

	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/rivermigrate"
)

//go:embed migrations
var migrations embed.FS

const migrateTimeout = time.Minute

// migrate brings the schema up to date. The caller must prevent concurrent migrations.
func migrate(
	ctx context.Context, pool *sql.DB, dialect goose.Dialect, dir string, driver riverdriver.Driver[*sql.Tx],
) error {
	files, err := fs.Sub(migrations, "migrations/"+dir)
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(dialect, pool, files,
		goose.WithDisableGlobalRegistry(true), goose.WithTableName("tierhost_migrations"))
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
	queue, err := rivermigrate.New(driver, &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
	if err == nil {
		_, err = queue.Migrate(ctx, rivermigrate.DirectionUp, nil)
	}
	return err
}
