-- +goose Up

-- The git commit that the release was built from, or ''.
ALTER TABLE releases ADD COLUMN commit_id TEXT NOT NULL DEFAULT '';

-- The packages that releases hold. A set lists its files, and each file its chunks. Both are named by their SHA-256.
-- A set is stored only after all its chunks, and removed before any of them.
CREATE TABLE package_sets (
    app     TEXT NOT NULL,
    digest  TEXT NOT NULL,
    listing BLOB NOT NULL,
    PRIMARY KEY (app, digest)
);

CREATE TABLE package_chunks (
    app    TEXT NOT NULL,
    digest TEXT NOT NULL,
    data   BLOB NOT NULL,
    PRIMARY KEY (app, digest)
);

-- What each host that follows the app's releases has last reported. A host that has died leaves its row behind.
CREATE TABLE hosts (
    app        TEXT NOT NULL,
    id         TEXT NOT NULL,
    name       TEXT NOT NULL,
    serving    INTEGER NOT NULL, -- A release's number, or 0.
    deferred   INTEGER NOT NULL, -- The release that was active when it started, and that it tries at the app's first call, or 0.
    refused    INTEGER NOT NULL, -- The release that it cannot run, or 0,
    problem    TEXT NOT NULL, -- and why.
    updated_at INTEGER NOT NULL,
    PRIMARY KEY (app, id)
);

-- The git branch that the app follows.
CREATE TABLE git_links (
    app        TEXT NOT NULL PRIMARY KEY,
    repo       TEXT NOT NULL,
    branch     TEXT NOT NULL,
    dir        TEXT NOT NULL, -- The app's folder in the repository.
    secret     TEXT NOT NULL, -- The name of the secret that holds the credentials.
    hook_token TEXT NOT NULL, -- The end of the webhook's URL.
    deployed   TEXT NOT NULL, -- The branch's last commit that became a release.
    failed     TEXT NOT NULL, -- The commit that is not tried again, or ''.
    problem    TEXT NOT NULL, -- Why the branch's newest commit is not a release, or ''.
    checked_at INTEGER NOT NULL,
    is_pushed  INTEGER NOT NULL, -- Whether the webhook has been called since then.
    holder     TEXT NOT NULL, -- Who is looking at the branch or building,
    held_until INTEGER NOT NULL -- and when that lease ends.
);
