-- One schema serves SQLite and Postgres. Times are milliseconds since 1970 unless they are text.

-- The only row is the write lock: a transaction holds it while it takes its revisions, so that they become visible
-- in order. The leader's lease is here too, so that a term cannot end in the middle of a fenced write.
CREATE TABLE ursa_head (
    only_row   INTEGER PRIMARY KEY CHECK (only_row = 1),
    revision   BIGINT NOT NULL,
    token      BIGINT NOT NULL,
    fence      BIGINT NOT NULL,
    leader     TEXT   NOT NULL,
    renewed    BIGINT NOT NULL,
    lease_ends BIGINT NOT NULL
);
INSERT INTO ursa_head VALUES (1, 0, 0, 0, '', 0, 0);

-- Where recent transactions ended. A reader whose place is not here has missed tombstones or met a restore.
CREATE TABLE ursa_positions (
    revision BIGINT PRIMARY KEY,
    token    BIGINT NOT NULL
);
INSERT INTO ursa_positions VALUES (0, 0);

-- A row with no body is a tombstone.
CREATE TABLE ursa_resources (
    kind     TEXT   NOT NULL,
    mesh     TEXT   NOT NULL,
    name     TEXT   NOT NULL,
    revision BIGINT NOT NULL,
    body     TEXT,
    PRIMARY KEY (kind, mesh, name)
);
CREATE INDEX ursa_resources_by_revision ON ursa_resources (revision);

-- Operators' commits.
CREATE TABLE ursa_commits (
    revision BIGINT PRIMARY KEY,
    id       TEXT NOT NULL UNIQUE,
    author   TEXT NOT NULL,
    made_at  TEXT NOT NULL
);

-- What those commits did to each resource.
CREATE TABLE ursa_edits (
    kind     TEXT   NOT NULL,
    mesh     TEXT   NOT NULL,
    name     TEXT   NOT NULL,
    revision BIGINT NOT NULL,
    old_body TEXT,
    new_body TEXT,
    PRIMARY KEY (kind, mesh, name, revision)
);
CREATE INDEX ursa_edits_by_revision ON ursa_edits (revision);

CREATE TABLE ursa_instances (
    id      TEXT PRIMARY KEY,
    expires BIGINT NOT NULL
);
