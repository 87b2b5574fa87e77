-- +goose Up

-- The run whose ctx.jobs.start or ctx.emit started this one, or ''. It may have been pruned.
ALTER TABLE runs ADD COLUMN parent TEXT NOT NULL DEFAULT '';
CREATE INDEX runs_by_parent ON runs (app, parent, id) WHERE parent <> '';
