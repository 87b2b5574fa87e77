-- +goose Up

-- When the row was last written, by the database's clock. Consoles follow it.
ALTER TABLE runs ADD COLUMN changed_at INTEGER NOT NULL DEFAULT 0;
CREATE INDEX runs_by_change ON runs (app, changed_at);
