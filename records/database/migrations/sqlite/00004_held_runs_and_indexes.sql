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

-- Indexes of terms, and indexes of order that are still being built. Finished ones of order are in indexed_fields.
CREATE TABLE record_indexes (
    app        TEXT NOT NULL,
    owner      TEXT NOT NULL,
    collection TEXT NOT NULL,
    field      TEXT NOT NULL,
    kind       TEXT NOT NULL, -- 'order', with rows in record_fields; or 'terms', with rows in record_terms.
    next_id    BLOB NOT NULL, -- Where its build goes on; empty once that has finished.
    PRIMARY KEY (app, owner, collection, field, kind)
) STRICT, WITHOUT ROWID;

CREATE TABLE record_terms (
    app        TEXT    NOT NULL,
    owner      TEXT    NOT NULL,
    collection TEXT    NOT NULL,
    field      TEXT    NOT NULL,
    term       INTEGER NOT NULL, -- A hash of a scalar within the field's value, and of the keys that lead to it.
    id         BLOB    NOT NULL,
    PRIMARY KEY (app, owner, collection, field, term, id)
) STRICT, WITHOUT ROWID;

-- When a query last used an index of a crowded collection. If the index is gone, some of its entries remain to be deleted.
CREATE TABLE index_uses (
    app        TEXT    NOT NULL,
    owner      TEXT    NOT NULL,
    collection TEXT    NOT NULL,
    field      TEXT    NOT NULL,
    kind       TEXT    NOT NULL,
    used_at    INTEGER NOT NULL,
    PRIMARY KEY (app, owner, collection, field, kind)
) STRICT, WITHOUT ROWID;
