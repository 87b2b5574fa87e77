package database

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func TestProcessesThatStartTogetherMigrateOnce(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a b?c#é%20")
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	var opening sync.WaitGroup
	for range 4 {
		opening.Go(func() {
			if db, err := OpenSQLite(t.Context(), dir); err != nil || db.Close() != nil {
				t.Error(err)
			}
		})
	}
	opening.Wait()
	if _, err := os.Stat(filepath.Join(dir, "tierhost.db")); err != nil {
		t.Error(err)
	}
}

func TestANewerSchemaIsRefused(t *testing.T) {
	dir := t.TempDir()
	db, err := OpenSQLite(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := db.backend.(*sqlite).pool.Exec("INSERT INTO tierhost_migrations (version_id, is_applied) VALUES (9999, 1)"); err != nil || db.Close() != nil {
		t.Fatal(err)
	}
	if _, err := OpenSQLite(t.Context(), dir); err == nil || !strings.Contains(err.Error(), "version 9999") {
		t.Errorf("got %v", err)
	}
}
