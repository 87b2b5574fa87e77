-- +goose Up

-- The schema that the SQLite migrations up to this number make; they explain each column.
-- Text is compared as bytes, whatever the collation of the database is.

CREATE TABLE records (
    app        TEXT COLLATE "C" NOT NULL,
    owner      TEXT COLLATE "C" NOT NULL,
    collection TEXT COLLATE "C" NOT NULL,
    id         BYTEA NOT NULL,
    version    BIGINT NOT NULL,
    size       BIGINT NOT NULL,
    data       TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (app, owner, collection, id)
);

CREATE TABLE indexed_fields (
    app        TEXT COLLATE "C" NOT NULL,
    owner      TEXT COLLATE "C" NOT NULL,
    collection TEXT COLLATE "C" NOT NULL,
    field      TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (app, owner, collection, field)
);

CREATE TABLE record_fields (
    app        TEXT COLLATE "C" NOT NULL,
    owner      TEXT COLLATE "C" NOT NULL,
    collection TEXT COLLATE "C" NOT NULL,
    id         BYTEA NOT NULL,
    field      TEXT COLLATE "C" NOT NULL,
    rank       BIGINT NOT NULL,
    sort_key   BYTEA NOT NULL,
    PRIMARY KEY (app, owner, collection, id, field)
);

CREATE INDEX record_fields_ascending ON record_fields (app, owner, collection, field, rank, sort_key, id);
CREATE INDEX record_fields_descending ON record_fields (app, owner, collection, field, rank, sort_key DESC, id);

CREATE TABLE capsule_files (
    app   TEXT COLLATE "C" NOT NULL,
    owner TEXT COLLATE "C" NOT NULL,
    path  BYTEA NOT NULL,
    size  BIGINT NOT NULL,
    data  BYTEA NOT NULL,
    PRIMARY KEY (app, owner, path)
);

CREATE TABLE pool_usage (
    app   TEXT COLLATE "C" NOT NULL,
    owner TEXT COLLATE "C" NOT NULL,
    kind  TEXT COLLATE "C" NOT NULL,
    bytes BIGINT NOT NULL,
    PRIMARY KEY (app, owner, kind)
);

CREATE TABLE submissions (
    app        TEXT COLLATE "C" NOT NULL,
    id         TEXT COLLATE "C" NOT NULL,
    channel    TEXT COLLATE "C" NOT NULL,
    member     TEXT COLLATE "C" NOT NULL,
    created_at BIGINT NOT NULL,
    payload    TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (app, id)
);

CREATE INDEX submissions_by_channel ON submissions (app, channel, created_at, id);

CREATE TABLE daily_budgets (
    app   TEXT COLLATE "C" NOT NULL,
    owner TEXT COLLATE "C" NOT NULL,
    kind  TEXT COLLATE "C" NOT NULL,
    day   TEXT COLLATE "C" NOT NULL,
    spent BIGINT NOT NULL,
    PRIMARY KEY (app, owner, kind)
);

CREATE TABLE runs (
    app             TEXT COLLATE "C" NOT NULL,
    id              TEXT COLLATE "C" NOT NULL,
    op              TEXT COLLATE "C" NOT NULL,
    member          TEXT COLLATE "C" NOT NULL,
    trigger_kind    TEXT COLLATE "C" NOT NULL,
    cause           TEXT COLLATE "C" NOT NULL,
    depth           BIGINT NOT NULL,
    durable         BOOLEAN NOT NULL,
    program_version TEXT COLLATE "C" NOT NULL,
    created_at      BIGINT NOT NULL,
    slot_key        TEXT COLLATE "C" NOT NULL,
    status          TEXT COLLATE "C" NOT NULL,
    stop_intent     TEXT COLLATE "C" NOT NULL,
    error           TEXT COLLATE "C" NOT NULL,
    tier_generation BIGINT NOT NULL,
    started_at      BIGINT NOT NULL,
    finished_at     BIGINT NOT NULL,
    due_at          BIGINT NOT NULL,
    blocked         BOOLEAN NOT NULL,
    job_id          BIGINT NOT NULL,
    fence           BIGINT NOT NULL,
    stalls          BIGINT NOT NULL,
    nudged          BOOLEAN NOT NULL,
    stop_early      BOOLEAN NOT NULL,
    changed_at      BIGINT NOT NULL,
    PRIMARY KEY (app, id)
);

CREATE INDEX runs_by_status ON runs (app, status, id);
CREATE INDEX runs_by_op ON runs (app, op, id);
CREATE INDEX runs_by_program ON runs (app, program_version);
CREATE INDEX runs_due ON runs (app, status, due_at) WHERE due_at > 0;
CREATE INDEX runs_finished ON runs (app, trigger_kind, finished_at, id) WHERE finished_at > 0;
CREATE INDEX runs_in_slot ON runs (app, op, slot_key, blocked, id) WHERE finished_at = 0 AND slot_key <> '';

CREATE TABLE run_details (
    app    TEXT COLLATE "C" NOT NULL,
    run_id TEXT COLLATE "C" NOT NULL,
    part   TEXT COLLATE "C" NOT NULL,
    cut    BOOLEAN NOT NULL,
    data   BYTEA NOT NULL,
    PRIMARY KEY (app, run_id, part)
);

CREATE TABLE journal (
    app         TEXT COLLATE "C" NOT NULL,
    run_id      TEXT COLLATE "C" NOT NULL,
    seq         BIGINT NOT NULL,
    kind        TEXT COLLATE "C" NOT NULL,
    name        TEXT COLLATE "C" NOT NULL,
    occurrence  BIGINT NOT NULL,
    parent      BIGINT NOT NULL,
    status      TEXT COLLATE "C" NOT NULL,
    has_undo    BOOLEAN NOT NULL,
    attempts    BIGINT NOT NULL,
    failures    BIGINT NOT NULL,
    wake_at     BIGINT NOT NULL,
    started_at  BIGINT NOT NULL,
    finished_at BIGINT NOT NULL,
    finish_seq  BIGINT NOT NULL,
    value       TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (app, run_id, seq)
);

CREATE TABLE signals (
    app     TEXT COLLATE "C" NOT NULL,
    run_id  TEXT COLLATE "C" NOT NULL,
    seq     BIGINT NOT NULL,
    name    TEXT COLLATE "C" NOT NULL,
    sent_at BIGINT NOT NULL,
    payload TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (app, run_id, seq)
);

CREATE TABLE run_keys (
    app         TEXT COLLATE "C" NOT NULL,
    scope       TEXT COLLATE "C" NOT NULL,
    name        BYTEA NOT NULL,
    fingerprint TEXT COLLATE "C" NOT NULL,
    run_id      TEXT COLLATE "C" NOT NULL,
    expires_at  BIGINT NOT NULL,
    PRIMARY KEY (app, scope, name)
);

CREATE INDEX run_keys_by_expiry ON run_keys (app, expires_at);

CREATE TABLE program_files (
    app     TEXT COLLATE "C" NOT NULL,
    version TEXT COLLATE "C" NOT NULL,
    path    BYTEA NOT NULL,
    digest  TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (app, version, path)
);

CREATE INDEX program_files_by_digest ON program_files (app, digest);

CREATE TABLE blobs (
    app    TEXT COLLATE "C" NOT NULL,
    digest TEXT COLLATE "C" NOT NULL,
    data   BYTEA NOT NULL,
    PRIMARY KEY (app, digest)
);

CREATE TABLE schedules (
    app       TEXT COLLATE "C" NOT NULL,
    name      TEXT COLLATE "C" NOT NULL,
    next_slot BIGINT NOT NULL,
    PRIMARY KEY (app, name)
);

CREATE TABLE secrets (
    app    TEXT COLLATE "C" NOT NULL,
    name   TEXT COLLATE "C" NOT NULL,
    sealed BYTEA NOT NULL,
    PRIMARY KEY (app, name)
);

CREATE TABLE writes (
    app         TEXT COLLATE "C" NOT NULL,
    run_id      TEXT COLLATE "C" NOT NULL,
    step        BIGINT NOT NULL,
    ordinal     BIGINT NOT NULL,
    template    TEXT COLLATE "C" NOT NULL,
    changes     BOOLEAN NOT NULL,
    fingerprint TEXT COLLATE "C" NOT NULL,
    request     TEXT COLLATE "C" NOT NULL,
    state       TEXT COLLATE "C" NOT NULL,
    sends       BIGINT NOT NULL,
    updated_at  BIGINT NOT NULL,
    review      TEXT COLLATE "C" NOT NULL,
    instead     TEXT COLLATE "C" NOT NULL,
    approval_id TEXT COLLATE "C" NOT NULL,
    approval    TEXT COLLATE "C" NOT NULL,
    expires_at  BIGINT NOT NULL,
    answer      TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (app, run_id, step, ordinal)
);

CREATE INDEX writes_by_approval ON writes (app, approval_id) WHERE approval_id <> '';
CREATE INDEX writes_pending ON writes (app, expires_at) WHERE approval = 'pending';

CREATE INDEX runs_by_change ON runs (app, changed_at);

CREATE TABLE releases (
    app             TEXT COLLATE "C" NOT NULL,
    number          BIGINT NOT NULL,
    name            TEXT COLLATE "C" NOT NULL,
    program_version TEXT COLLATE "C" NOT NULL,
    static_version  TEXT COLLATE "C" NOT NULL,
    packages        TEXT COLLATE "C" NOT NULL,
    created_at      BIGINT NOT NULL,
    active          BOOLEAN NOT NULL,
    PRIMARY KEY (app, number)
);

CREATE UNIQUE INDEX releases_active ON releases (app) WHERE active;

CREATE TABLE moving_runs (
    app    TEXT COLLATE "C" NOT NULL,
    run_id TEXT COLLATE "C" NOT NULL,
    target TEXT COLLATE "C" NOT NULL,
    status TEXT COLLATE "C" NOT NULL,
    error  TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (app, run_id)
);
