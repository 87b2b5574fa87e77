-- +goose Up

-- The files of ctx.blobs. The table named blobs is another thing: it holds the files of programs.
CREATE TABLE blob_infos (
    app          TEXT    NOT NULL,
    id           TEXT    NOT NULL,
    name         TEXT    NOT NULL,
    sha256       TEXT    NOT NULL,
    size         INTEGER NOT NULL,
    content_type TEXT    NOT NULL,
    member       TEXT    NOT NULL,
    created_at   INTEGER NOT NULL,
    provenance   TEXT    NOT NULL, -- JSON: what made it; null for an upload.
    content      TEXT    NOT NULL, -- Names its chunks, which blobs with the same sha256 share.
    PRIMARY KEY (app, id)
) STRICT;

CREATE INDEX blob_infos_by_time ON blob_infos (app, created_at, id);
CREATE INDEX blob_infos_by_member ON blob_infos (app, member, created_at, id);
CREATE INDEX blob_infos_by_sha256 ON blob_infos (app, sha256);

CREATE TABLE blob_chunks (
    app     TEXT    NOT NULL,
    content TEXT    NOT NULL,
    seq     INTEGER NOT NULL, -- From 0.
    data    BLOB    NOT NULL, -- 512 KiB, except in the last one.
    PRIMARY KEY (app, content, seq)
) STRICT;

-- Contents that no blob refers to, because they are being written or deleted.
CREATE TABLE blob_strays (
    app        TEXT    NOT NULL,
    content    TEXT    NOT NULL,
    keep_until INTEGER NOT NULL, -- When its writer counts as dead; 0 once it is being deleted.
    PRIMARY KEY (app, content)
) STRICT;

-- The key with which an app's hosts sign what they hand out, such as the link to a blob.
CREATE TABLE signing_keys (
    app    TEXT NOT NULL,
    secret BLOB NOT NULL,
    PRIMARY KEY (app)
) STRICT;

-- An entry of the kind 'job' waits for the run that is its name.
CREATE INDEX journal_job_waits ON journal (app, run_id) WHERE kind = 'job' AND status = 'waiting';
