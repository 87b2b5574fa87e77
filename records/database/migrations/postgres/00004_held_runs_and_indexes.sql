-- +goose Up

-- The SQLite migration of this number explains each column.

ALTER TABLE runs ADD COLUMN held TEXT COLLATE "C" NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN held_since BIGINT NOT NULL DEFAULT 0;
CREATE INDEX runs_held ON runs (app, id) WHERE held_since > 0;

ALTER TABLE writes ADD COLUMN spent_keys BIGINT NOT NULL DEFAULT 0;
ALTER TABLE writes ADD COLUMN first_sent_at BIGINT NOT NULL DEFAULT 0;
UPDATE writes SET first_sent_at = coalesce(
    (SELECT started_at FROM journal WHERE journal.app = writes.app AND journal.run_id = writes.run_id AND seq = step),
    updated_at
) WHERE state = 'in_doubt';

CREATE TABLE record_indexes (
    app        TEXT COLLATE "C" NOT NULL,
    owner      TEXT COLLATE "C" NOT NULL,
    collection TEXT COLLATE "C" NOT NULL,
    field      TEXT COLLATE "C" NOT NULL,
    kind       TEXT COLLATE "C" NOT NULL,
    next_id    BYTEA NOT NULL,
    PRIMARY KEY (app, owner, collection, field, kind)
);

CREATE TABLE record_terms (
    app        TEXT COLLATE "C" NOT NULL,
    owner      TEXT COLLATE "C" NOT NULL,
    collection TEXT COLLATE "C" NOT NULL,
    field      TEXT COLLATE "C" NOT NULL,
    term       BIGINT NOT NULL,
    id         BYTEA NOT NULL,
    PRIMARY KEY (app, owner, collection, field, term, id)
);

CREATE TABLE index_uses (
    app        TEXT COLLATE "C" NOT NULL,
    owner      TEXT COLLATE "C" NOT NULL,
    collection TEXT COLLATE "C" NOT NULL,
    field      TEXT COLLATE "C" NOT NULL,
    kind       TEXT COLLATE "C" NOT NULL,
    used_at    BIGINT NOT NULL,
    PRIMARY KEY (app, owner, collection, field, kind)
);
