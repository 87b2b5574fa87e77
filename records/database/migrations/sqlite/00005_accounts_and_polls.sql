-- +goose Up

-- The credentials that come from a sign-in or from a member. The app's own keys are in secrets.
CREATE TABLE accounts (
    app              TEXT    NOT NULL,
    member           TEXT    NOT NULL, -- '' for the app's own account.
    connection       TEXT    NOT NULL,
    sealed           BLOB    NOT NULL, -- Encrypted like a secret.
    revision         TEXT    NOT NULL, -- Changes whenever sealed does.
    problem          TEXT    NOT NULL, -- Why it must be connected again; or ''.
    refreshing_until INTEGER NOT NULL, -- The end of the lease of the host that is refreshing its token; or 0.
    updated_at       INTEGER NOT NULL,
    PRIMARY KEY (app, member, connection)
) STRICT;

-- OAuth sign-ins that have begun. A row is deleted when the browser returns, so that its state works once.
CREATE TABLE sign_ins (
    app        TEXT    NOT NULL,
    member     TEXT    NOT NULL,
    connection TEXT    NOT NULL,
    state_hash TEXT    NOT NULL,
    sealed     BLOB    NOT NULL,
    expires_at INTEGER NOT NULL,
    PRIMARY KEY (app, member, connection)
) STRICT;

CREATE TABLE polls (
    app       TEXT    NOT NULL,
    name      TEXT    NOT NULL,
    polled_at INTEGER NOT NULL, -- When a host last began it.
    primed    INTEGER NOT NULL, -- Whether its first poll has taken note of what exists.
    problem   TEXT    NOT NULL, -- Why the last one failed; or ''.
    PRIMARY KEY (app, name)
) STRICT;

CREATE TABLE poll_items (
    app     TEXT    NOT NULL,
    poll    TEXT    NOT NULL,
    id_hash TEXT    NOT NULL,
    seen_at INTEGER NOT NULL, -- When it was last listed, to within a day.
    PRIMARY KEY (app, poll, id_hash)
) STRICT, WITHOUT ROWID;
