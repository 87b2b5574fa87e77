-- +goose Up

-- Whether something that a running run may be about to wait for has happened.
ALTER TABLE runs ADD COLUMN nudged INTEGER NOT NULL DEFAULT 0;
-- Whether the replay for its undos stops at the last step that has one, as the op hangs or crashes further on.
ALTER TABLE runs ADD COLUMN stop_early INTEGER NOT NULL DEFAULT 0;
UPDATE runs SET stop_early = 1 WHERE stalls > 0 AND stop_intent <> '';

-- Egress requests that write or need approval. Each is stored before it is sent.
CREATE TABLE writes (
    app         TEXT    NOT NULL,
    run_id      TEXT    NOT NULL, -- A sync run is stored after its writes.
    step        INTEGER NOT NULL, -- The seq of the step or undo, or 0 outside a durable op.
    ordinal     INTEGER NOT NULL, -- From 1, within the step; negative once another request has taken its place.
    template    TEXT    NOT NULL,
    changes     INTEGER NOT NULL, -- 0 for a read that needs approval.
    fingerprint TEXT    NOT NULL, -- Of the template and the parameters; '' answers for the next request.
    request     TEXT    NOT NULL, -- JSON, with markers in place of secrets.
    state       TEXT    NOT NULL, -- 'not_applied', 'in_doubt' or 'applied'.
    sends       INTEGER NOT NULL,
    updated_at  INTEGER NOT NULL,
    review      TEXT    NOT NULL, -- Why a person must look at it: 'in_doubt', 'differs' or 'no_undo'; or ''.
    instead     TEXT    NOT NULL, -- JSON: the request that differs; or ''.
    approval_id TEXT    NOT NULL,
    approval    TEXT    NOT NULL, -- 'pending', 'approved', 'denied', 'expired' or 'withdrawn'; or ''.
    expires_at  INTEGER NOT NULL, -- Of the approval.
    answer      TEXT    NOT NULL, -- JSON, once a step's request is applied; or ''.
    PRIMARY KEY (app, run_id, step, ordinal)
) STRICT;

CREATE INDEX writes_by_approval ON writes (app, approval_id) WHERE approval_id <> '';
CREATE INDEX writes_pending ON writes (app, expires_at) WHERE approval = 'pending';

-- When the row was last written, by the database's clock. Consoles follow it.
ALTER TABLE runs ADD COLUMN changed_at INTEGER NOT NULL DEFAULT 0;
CREATE INDEX runs_by_change ON runs (app, changed_at);

CREATE TABLE releases (
    app             TEXT    NOT NULL,
    number          INTEGER NOT NULL, -- From 1.
    name            TEXT    NOT NULL, -- The app's, in its manifest.
    program_version TEXT    NOT NULL,
    static_version  TEXT    NOT NULL, -- In program_files too, with paths within static_dir.
    packages        TEXT    NOT NULL, -- JSON: [{"name", "version"}].
    created_at      INTEGER NOT NULL,
    active          INTEGER NOT NULL, -- The only column that ever changes.
    PRIMARY KEY (app, number)
) STRICT;

CREATE UNIQUE INDEX releases_active ON releases (app) WHERE active;

-- Unfinished runs as they were, until a copy of the data is known to have reached its target.
CREATE TABLE moving_runs (
    app    TEXT NOT NULL,
    run_id TEXT NOT NULL,
    target TEXT NOT NULL,
    status TEXT NOT NULL,
    error  TEXT NOT NULL,
    PRIMARY KEY (app, run_id)
) STRICT;
