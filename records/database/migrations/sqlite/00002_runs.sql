-- +goose Up

-- JSON columns hold canonical JSON. A time of 0 means none.
CREATE TABLE runs (
    app             TEXT    NOT NULL,
    id              TEXT    NOT NULL, -- Sorts by time of creation.
    op              TEXT    NOT NULL,
    member          TEXT    NOT NULL,
    trigger_kind    TEXT    NOT NULL, -- 'sync' or 'background'.
    cause           TEXT    NOT NULL,
    depth           INTEGER NOT NULL, -- Of the chain of events that led here.
    durable         INTEGER NOT NULL,
    program_version TEXT    NOT NULL,
    created_at      INTEGER NOT NULL,
    slot_key        TEXT    NOT NULL, -- Runs of an op with the same key share its concurrency limit; '' for no limit.

    status          TEXT    NOT NULL,
    stop_intent     TEXT    NOT NULL, -- The status that a stopping run will end in, or ''.
    error           TEXT    NOT NULL, -- JSON, or ''.
    tier_generation INTEGER NOT NULL,
    started_at      INTEGER NOT NULL,
    finished_at     INTEGER NOT NULL,
    due_at          INTEGER NOT NULL, -- When a waiting run wakes, a lease ends, or a queued run's job is looked for.
    blocked         INTEGER NOT NULL, -- Queued behind the concurrency limit, with no job.
    job_id          INTEGER NOT NULL,
    fence           INTEGER NOT NULL, -- Rises with each activation; only the latest may write.
    stalls          INTEGER NOT NULL, -- Activations in a row that crashed and got no further.
    PRIMARY KEY (app, id)
) STRICT, WITHOUT ROWID;

CREATE INDEX runs_by_status ON runs (app, status, id);
CREATE INDEX runs_by_op ON runs (app, op, id);
CREATE INDEX runs_by_program ON runs (app, program_version);
CREATE INDEX runs_due ON runs (app, status, due_at) WHERE due_at > 0;
CREATE INDEX runs_finished ON runs (app, trigger_kind, finished_at, id) WHERE finished_at > 0;
CREATE INDEX runs_in_slot ON runs (app, op, slot_key, blocked, id) WHERE finished_at = 0 AND slot_key <> '';

-- What is large stands apart, so that a change of state rewrites none of it.
CREATE TABLE run_details (
    app    TEXT    NOT NULL,
    run_id TEXT    NOT NULL,
    part   TEXT    NOT NULL, -- 'input', 'result', 'logs' or 'calls'.
    cut    INTEGER NOT NULL, -- Whether some of it was left out.
    data   BLOB    NOT NULL,
    PRIMARY KEY (app, run_id, part)
) STRICT;

CREATE TABLE journal (
    app         TEXT    NOT NULL,
    run_id      TEXT    NOT NULL,
    seq         INTEGER NOT NULL, -- From 1, in the order of first appearance.
    kind        TEXT    NOT NULL, -- 'step', 'undo', 'sleep', 'wait' or 'effect'.
    name        TEXT    NOT NULL,
    occurrence  INTEGER NOT NULL, -- From 1, among the entries of that kind, parent and name.
    parent      INTEGER NOT NULL, -- The seq of the step that an undo or an effect belongs to, or 0.
    status      TEXT    NOT NULL, -- 'running', 'waiting', 'completed' or 'failed'.
    has_undo    INTEGER NOT NULL,
    attempts    INTEGER NOT NULL,
    failures    INTEGER NOT NULL,
    wake_at     INTEGER NOT NULL,
    started_at  INTEGER NOT NULL,
    finished_at INTEGER NOT NULL,
    finish_seq  INTEGER NOT NULL, -- From 1, in the order of finishing, which a replay keeps; 0 for undos and effects.
    value       TEXT    NOT NULL, -- JSON: the result, or the last error; or ''.
    PRIMARY KEY (app, run_id, seq)
) STRICT;

-- Signals that no wait has taken yet.
CREATE TABLE signals (
    app     TEXT    NOT NULL,
    run_id  TEXT    NOT NULL,
    seq     INTEGER NOT NULL,
    name    TEXT    NOT NULL,
    sent_at INTEGER NOT NULL,
    payload TEXT    NOT NULL,
    PRIMARY KEY (app, run_id, seq)
) STRICT;

-- Idempotency keys and webhook delivery ids. They outlive their runs.
CREATE TABLE run_keys (
    app         TEXT    NOT NULL,
    scope       TEXT    NOT NULL, -- 'api', 'member:NAME' or 'hook:OP'.
    name        BLOB    NOT NULL,
    fingerprint TEXT    NOT NULL,
    run_id      TEXT    NOT NULL,
    expires_at  INTEGER NOT NULL,
    PRIMARY KEY (app, scope, name)
) STRICT, WITHOUT ROWID;

CREATE INDEX run_keys_by_expiry ON run_keys (app, expires_at);

-- A version's paths are the app's: terminus.json and server/...
CREATE TABLE program_files (
    app     TEXT NOT NULL,
    version TEXT NOT NULL,
    path    BLOB NOT NULL,
    digest  TEXT NOT NULL,
    PRIMARY KEY (app, version, path)
) STRICT, WITHOUT ROWID;

CREATE INDEX program_files_by_digest ON program_files (app, digest);

CREATE TABLE blobs (
    app    TEXT NOT NULL,
    digest TEXT NOT NULL, -- SHA-256, in hex.
    data   BLOB NOT NULL,
    PRIMARY KEY (app, digest)
) STRICT;

CREATE TABLE schedules (
    app       TEXT    NOT NULL,
    name      TEXT    NOT NULL, -- The op, the cron line, the zone and the member.
    next_slot INTEGER NOT NULL,
    PRIMARY KEY (app, name)
) STRICT, WITHOUT ROWID;

CREATE TABLE secrets (
    app    TEXT NOT NULL,
    name   TEXT NOT NULL,
    sealed BLOB NOT NULL, -- AES-256-GCM: the nonce, then the ciphertext. The name is its associated data.
    PRIMARY KEY (app, name)
) STRICT, WITHOUT ROWID;
