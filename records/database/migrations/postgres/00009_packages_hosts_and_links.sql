-- +goose Up

-- The git commit that the release was built from, or ''.
ALTER TABLE releases ADD COLUMN commit_id TEXT COLLATE "C" NOT NULL DEFAULT '';

-- The packages that releases hold. A set lists its files, and each file its chunks. Both are named by their SHA-256.
-- A set is stored only after all its chunks, and removed before any of them.
CREATE TABLE package_sets (
    app     TEXT COLLATE "C" NOT NULL,
    digest  TEXT COLLATE "C" NOT NULL,
    listing BYTEA NOT NULL,
    PRIMARY KEY (app, digest)
);

CREATE TABLE package_chunks (
    app    TEXT COLLATE "C" NOT NULL,
    digest TEXT COLLATE "C" NOT NULL,
    data   BYTEA NOT NULL,
    PRIMARY KEY (app, digest)
);

-- What each host that follows the app's releases has last reported. A host that has died leaves its row behind.
CREATE TABLE hosts (
    app        TEXT COLLATE "C" NOT NULL,
    id         TEXT COLLATE "C" NOT NULL,
    name       TEXT COLLATE "C" NOT NULL,
    serving    BIGINT NOT NULL, -- A release's number, or 0.
    deferred   BIGINT NOT NULL, -- The release that was active when it started, and that it tries at the app's first call, or 0.
    refused    BIGINT NOT NULL, -- The release that it cannot run, or 0,
    problem    TEXT COLLATE "C" NOT NULL, -- and why.
    updated_at BIGINT NOT NULL,
    PRIMARY KEY (app, id)
);

-- The git branch that the app follows.
CREATE TABLE git_links (
    app        TEXT COLLATE "C" NOT NULL PRIMARY KEY,
    repo       TEXT COLLATE "C" NOT NULL,
    branch     TEXT COLLATE "C" NOT NULL,
    dir        TEXT COLLATE "C" NOT NULL, -- The app's folder in the repository.
    secret     TEXT COLLATE "C" NOT NULL, -- The name of the secret that holds the credentials.
    hook_token TEXT COLLATE "C" NOT NULL, -- The end of the webhook's URL.
    deployed   TEXT COLLATE "C" NOT NULL, -- The branch's last commit that became a release.
    failed     TEXT COLLATE "C" NOT NULL, -- The commit that is not tried again, or ''.
    problem    TEXT COLLATE "C" NOT NULL, -- Why the branch's newest commit is not a release, or ''.
    checked_at BIGINT NOT NULL,
    is_pushed  BOOLEAN NOT NULL, -- Whether the webhook has been called since then.
    holder     TEXT COLLATE "C" NOT NULL, -- Who is looking at the branch or building,
    held_until BIGINT NOT NULL -- and when that lease ends.
);
