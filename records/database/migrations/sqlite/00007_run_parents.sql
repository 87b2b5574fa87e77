-- +goose Up

-- The run whose ctx.jobs.start or ctx.emit started this one, or ''. It may have been pruned.
ALTER TABLE runs ADD COLUMN parent TEXT NOT NULL DEFAULT '';
CREATE INDEX runs_by_parent ON runs (app, parent, id) WHERE parent <> '';

-- Logs come in pages in this order.
DROP INDEX runs_by_change;
CREATE INDEX runs_by_change ON runs (app, changed_at, id);

-- Counts a durable run's writes from 1 as they are made, so that none changes its position. 0 for any other.
ALTER TABLE writes ADD COLUMN arrival INTEGER NOT NULL DEFAULT 0;

-- The key's request started no run, and run_id is the one that was in its way.
ALTER TABLE run_keys ADD COLUMN skipped INTEGER NOT NULL DEFAULT 0;
