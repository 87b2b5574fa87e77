-- +goose Up

-- The SQLite migration of this number explains each column.

CREATE TABLE blob_infos (
    app          TEXT COLLATE "C" NOT NULL,
    id           TEXT COLLATE "C" NOT NULL,
    name         TEXT COLLATE "C" NOT NULL,
    sha256       TEXT COLLATE "C" NOT NULL,
    size         BIGINT NOT NULL,
    content_type TEXT COLLATE "C" NOT NULL,
    member       TEXT COLLATE "C" NOT NULL,
    created_at   BIGINT NOT NULL,
    provenance   TEXT COLLATE "C" NOT NULL,
    content      TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (app, id)
);

CREATE INDEX blob_infos_by_time ON blob_infos (app, created_at, id);
CREATE INDEX blob_infos_by_member ON blob_infos (app, member, created_at, id);
CREATE INDEX blob_infos_by_sha256 ON blob_infos (app, sha256);

CREATE TABLE blob_chunks (
    app     TEXT COLLATE "C" NOT NULL,
    content TEXT COLLATE "C" NOT NULL,
    seq     BIGINT NOT NULL,
    data    BYTEA NOT NULL,
    PRIMARY KEY (app, content, seq)
);

-- Most large files are compressed already.
ALTER TABLE blob_chunks ALTER COLUMN data SET STORAGE EXTERNAL;

CREATE TABLE blob_strays (
    app        TEXT COLLATE "C" NOT NULL,
    content    TEXT COLLATE "C" NOT NULL,
    keep_until BIGINT NOT NULL,
    PRIMARY KEY (app, content)
);

CREATE TABLE signing_keys (
    app    TEXT COLLATE "C" NOT NULL,
    secret BYTEA NOT NULL,
    PRIMARY KEY (app)
);

CREATE INDEX journal_job_waits ON journal (app, run_id) WHERE kind = 'job' AND status = 'waiting';
