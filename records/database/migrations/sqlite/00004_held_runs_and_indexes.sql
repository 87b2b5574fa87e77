-- +goose Up

-- Why a queued run could not begin, as JSON, or ''; and since when it has been held.
ALTER TABLE runs ADD COLUMN held TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN held_since INTEGER NOT NULL DEFAULT 0;
CREATE INDEX runs_held ON runs (app, id) WHERE held_since > 0;

-- How many idempotency keys the request has used up, and when it was first sent under the present one.
ALTER TABLE writes ADD COLUMN spent_keys INTEGER NOT NULL DEFAULT 0;
ALTER TABLE writes ADD COLUMN first_sent_at INTEGER NOT NULL DEFAULT 0;
UPDATE writes SET first_sent_at = coalesce(
    (SELECT started_at FROM journal WHERE journal.app = writes.app AND journal.run_id = writes.run_id AND seq = step),
    updated_at
) WHERE state = 'in_doubt';
