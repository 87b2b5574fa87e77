-- +goose Up

-- In every table, app lets several apps share a database. An owner is a member,
-- or '' for the app as a whole. Ids, paths and keys are bytes, so that no
-- collation can change their order. Times are Unix milliseconds.

CREATE TABLE records (
    app        TEXT    NOT NULL,
    owner      TEXT    NOT NULL,
    collection TEXT    NOT NULL,
    id         BLOB    NOT NULL,
    version    INTEGER NOT NULL,
    size       INTEGER NOT NULL,
    data       TEXT    NOT NULL, -- Canonical JSON.
    PRIMARY KEY (app, owner, collection, id)
) STRICT;

-- The fields for which record_fields has a row for every record.
CREATE TABLE indexed_fields (
    app        TEXT NOT NULL,
    owner      TEXT NOT NULL,
    collection TEXT NOT NULL,
    field      TEXT NOT NULL,
    PRIMARY KEY (app, owner, collection, field)
) STRICT, WITHOUT ROWID;

CREATE TABLE record_fields (
    app        TEXT    NOT NULL,
    owner      TEXT    NOT NULL,
    collection TEXT    NOT NULL,
    id         BLOB    NOT NULL,
    field      TEXT    NOT NULL,
    rank       INTEGER NOT NULL, -- 0 unsortable, 1 sortable, 2 absent.
    sort_key   BLOB    NOT NULL,
    PRIMARY KEY (app, owner, collection, id, field)
) STRICT, WITHOUT ROWID;

-- Ties go by ascending id in both directions, so neither index is the other read backwards.
CREATE INDEX record_fields_ascending ON record_fields (app, owner, collection, field, rank, sort_key, id);
CREATE INDEX record_fields_descending ON record_fields (app, owner, collection, field, rank, sort_key DESC, id);

CREATE TABLE capsule_files (
    app   TEXT    NOT NULL,
    owner TEXT    NOT NULL,
    path  BLOB    NOT NULL,
    size  INTEGER NOT NULL,
    data  BLOB    NOT NULL,
    PRIMARY KEY (app, owner, path)
) STRICT;

-- The sum of size in records or in capsule_files, moved in the same transaction.
CREATE TABLE pool_usage (
    app   TEXT    NOT NULL,
    owner TEXT    NOT NULL,
    kind  TEXT    NOT NULL, -- 'records' or 'capsule'.
    bytes INTEGER NOT NULL,
    PRIMARY KEY (app, owner, kind)
) STRICT, WITHOUT ROWID;

CREATE TABLE submissions (
    app        TEXT    NOT NULL,
    id         TEXT    NOT NULL,
    channel    TEXT    NOT NULL,
    member     TEXT    NOT NULL,
    created_at INTEGER NOT NULL,
    payload    TEXT    NOT NULL, -- Canonical JSON.
    PRIMARY KEY (app, id)
) STRICT;

CREATE INDEX submissions_by_channel ON submissions (app, channel, created_at, id);

-- Only the latest day is kept.
CREATE TABLE daily_budgets (
    app   TEXT    NOT NULL,
    owner TEXT    NOT NULL,
    kind  TEXT    NOT NULL, -- 'fetch'.
    day   TEXT    NOT NULL, -- YYYY-MM-DD, in UTC.
    spent INTEGER NOT NULL,
    PRIMARY KEY (app, owner, kind)
) STRICT, WITHOUT ROWID;
