-- Times are Unix milliseconds. The SQL keeps to what SQLite and PostgreSQL share.

-- +goose Up
CREATE TABLE people (
    id   TEXT NOT NULL PRIMARY KEY,
    name TEXT NOT NULL UNIQUE
);

-- The data key, wrapped under the passphrase of the person who made the vault.
CREATE TABLE vault_key (
    id      INTEGER NOT NULL PRIMARY KEY CHECK (id = 1),
    person  TEXT NOT NULL REFERENCES people (id),
    wrapped BYTEA NOT NULL
);

-- Everything sealed. A ciphertext opens only under its own four key columns.
CREATE TABLE records (
    person TEXT NOT NULL REFERENCES people (id),
    kind   TEXT NOT NULL,
    name   TEXT NOT NULL,
    part   TEXT NOT NULL,
    sealed BYTEA NOT NULL,
    PRIMARY KEY (person, kind, name, part)
);

-- Finds an agent by its token, also while the vault is locked. Its grants and a
-- second copy of the hash are in records, and only those are believed.
CREATE TABLE agents (
    id         TEXT NOT NULL PRIMARY KEY,
    person     TEXT NOT NULL REFERENCES people (id),
    name       TEXT NOT NULL,
    token_hash TEXT NOT NULL UNIQUE,
    hints      TEXT NOT NULL,
    UNIQUE (person, name)
);

CREATE TABLE audit (
    id      INTEGER PRIMARY KEY,
    person  TEXT NOT NULL,
    at      BIGINT NOT NULL,
    agent   TEXT NOT NULL,
    action  TEXT NOT NULL,
    site    TEXT NOT NULL,
    outcome TEXT NOT NULL,
    reason  TEXT NOT NULL,
    detail  TEXT NOT NULL,
    calls   INTEGER NOT NULL
);
CREATE INDEX audit_at ON audit (at, id);
CREATE INDEX audit_agent ON audit (agent, id);
CREATE INDEX audit_action ON audit (action, id);
CREATE INDEX audit_site ON audit (site, id);
CREATE INDEX audit_outcome ON audit (outcome, id);
CREATE INDEX audit_reason ON audit (reason, id);

-- A released lease keeps its row, so that its fence never repeats.
CREATE TABLE leases (
    person  TEXT NOT NULL,
    name    TEXT NOT NULL,
    fence   BIGINT NOT NULL,
    expires BIGINT NOT NULL,
    PRIMARY KEY (person, name)
);

-- The last change to each watched thing, in order.
CREATE TABLE changes (
    person TEXT NOT NULL,
    kind   TEXT NOT NULL,
    name   TEXT NOT NULL,
    seq    BIGINT NOT NULL UNIQUE,
    PRIMARY KEY (person, kind, name)
);
