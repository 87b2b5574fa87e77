-- +goose Up

-- The migration for SQLite explains the columns.

-- Each request that a run has sent to a model. It is stored before it is sent.
CREATE TABLE model_calls (
    app           TEXT COLLATE "C" NOT NULL,
    run_id        TEXT COLLATE "C" NOT NULL,
    seq           BIGINT NOT NULL,
    step          BIGINT NOT NULL,
    place         TEXT COLLATE "C" NOT NULL,
    state         TEXT COLLATE "C" NOT NULL,
    input_tokens  BIGINT NOT NULL,
    output_tokens BIGINT NOT NULL,
    started_at    BIGINT NOT NULL,
    request       TEXT COLLATE "C" NOT NULL,
    answer        TEXT COLLATE "C" NOT NULL,
    error         TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (app, run_id, seq)
);

CREATE TABLE questions (
    app           TEXT COLLATE "C" NOT NULL,
    id            TEXT COLLATE "C" NOT NULL,
    run_id        TEXT COLLATE "C" NOT NULL,
    step          BIGINT NOT NULL,
    question      TEXT COLLATE "C" NOT NULL,
    answer_schema TEXT COLLATE "C" NOT NULL,
    expires_at    BIGINT NOT NULL,
    state         TEXT COLLATE "C" NOT NULL,
    answer        TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (app, run_id, step)
);

CREATE UNIQUE INDEX questions_by_id ON questions (app, id);
CREATE INDEX questions_pending ON questions (app, id) WHERE state = 'pending';
