-- +goose Up

-- Each request that a run has sent to a model. It is stored before it is sent.
CREATE TABLE model_calls (
    app           TEXT    NOT NULL,
    run_id        TEXT    NOT NULL,
    seq           INTEGER NOT NULL, -- From 1.
    step          INTEGER NOT NULL, -- The seq of its step in the journal, or 0.
    place         TEXT    NOT NULL, -- The same for the same request in each attempt of the step.
    state         TEXT    NOT NULL, -- in_doubt, answered or failed.
    input_tokens  INTEGER NOT NULL, -- The most that it can have used, until the service has said.
    output_tokens INTEGER NOT NULL,
    started_at    INTEGER NOT NULL,
    request       TEXT    NOT NULL, -- JSON, for people.
    answer        TEXT    NOT NULL, -- JSON, or ''.
    error         TEXT    NOT NULL, -- JSON, or ''.
    PRIMARY KEY (app, run_id, seq)
) STRICT;

CREATE TABLE questions (
    app           TEXT    NOT NULL,
    id            TEXT    NOT NULL, -- Ids sort by the time of asking.
    run_id        TEXT    NOT NULL,
    step          INTEGER NOT NULL, -- The seq of its entry in the journal.
    question      TEXT    NOT NULL, -- A JSON string.
    answer_schema TEXT    NOT NULL, -- JSON; null for any answer.
    expires_at    INTEGER NOT NULL, -- 0 for never.
    state         TEXT    NOT NULL, -- pending, answered, expired or withdrawn.
    answer        TEXT    NOT NULL, -- JSON, or ''.
    PRIMARY KEY (app, run_id, step)
) STRICT;

CREATE UNIQUE INDEX questions_by_id ON questions (app, id);
CREATE INDEX questions_pending ON questions (app, id) WHERE state = 'pending';
