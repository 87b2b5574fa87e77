-- +goose Up

-- The run whose ctx.jobs.start or ctx.emit started this one, or ''. It may have been pruned.
ALTER TABLE runs ADD COLUMN parent TEXT NOT NULL DEFAULT '';
CREATE INDEX runs_by_parent ON runs (app, parent, id) WHERE parent <> '';

-- Logs come in pages in this order.
DROP INDEX runs_by_change;
CREATE INDEX runs_by_change ON runs (app, changed_at, id);
