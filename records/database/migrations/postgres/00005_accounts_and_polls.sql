-- +goose Up

-- The SQLite migration of this number explains each column.

CREATE TABLE accounts (
    app              TEXT COLLATE "C" NOT NULL,
    member           TEXT COLLATE "C" NOT NULL,
    connection       TEXT COLLATE "C" NOT NULL,
    sealed           BYTEA NOT NULL,
    revision         TEXT COLLATE "C" NOT NULL,
    problem          TEXT COLLATE "C" NOT NULL,
    refreshing_until BIGINT NOT NULL,
    updated_at       BIGINT NOT NULL,
    PRIMARY KEY (app, member, connection)
);

CREATE TABLE sign_ins (
    app        TEXT COLLATE "C" NOT NULL,
    member     TEXT COLLATE "C" NOT NULL,
    connection TEXT COLLATE "C" NOT NULL,
    state_hash TEXT COLLATE "C" NOT NULL,
    sealed     BYTEA NOT NULL,
    expires_at BIGINT NOT NULL,
    PRIMARY KEY (app, member, connection)
);

CREATE TABLE polls (
    app       TEXT COLLATE "C" NOT NULL,
    name      TEXT COLLATE "C" NOT NULL,
    polled_at BIGINT NOT NULL,
    primed    BOOLEAN NOT NULL,
    problem   TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (app, name)
);

CREATE TABLE poll_items (
    app     TEXT COLLATE "C" NOT NULL,
    poll    TEXT COLLATE "C" NOT NULL,
    id_hash TEXT COLLATE "C" NOT NULL,
    seen_at BIGINT NOT NULL,
    PRIMARY KEY (app, poll, id_hash)
);
