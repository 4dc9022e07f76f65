-- Plain columns only find rows. What a node is sent and who may read an answer is decided by the sealed copy.

-- +goose Up

-- Finds a node by its token or name. The node itself is in records.
CREATE TABLE nodes (
    id         TEXT NOT NULL PRIMARY KEY,
    person     TEXT NOT NULL REFERENCES people (id),
    name       TEXT NOT NULL,
    token_hash TEXT NOT NULL UNIQUE,
    joined     BIGINT NOT NULL, -- when it last did; 0 if never
    UNIQUE (person, name)
);

CREATE TABLE work_keys (
    seq    INTEGER PRIMARY KEY,
    person TEXT NOT NULL REFERENCES people (id),
    name   TEXT NOT NULL,
    sealed BYTEA NOT NULL,
    UNIQUE (person, name)
);

CREATE TABLE tasks (
    seq      INTEGER PRIMARY KEY,
    person   TEXT NOT NULL REFERENCES people (id),
    id       TEXT NOT NULL,
    agent    TEXT NOT NULL,
    node     TEXT NOT NULL, -- empty when it is fanned out
    target   TEXT NOT NULL, -- the name that it is addressed to, or else its work key
    stage    TEXT NOT NULL, -- held, queued, sent or finished
    expires  BIGINT NOT NULL, -- when it fails or, once finished, is deleted
    sealed   BYTEA NOT NULL,
    UNIQUE (person, id)
);
CREATE INDEX tasks_expires ON tasks (expires);
CREATE INDEX tasks_open ON tasks (person, target) WHERE stage <> 'finished';

-- The ids that a held task still waits for.
CREATE TABLE task_needs (
    task   BIGINT NOT NULL REFERENCES tasks (seq) ON DELETE CASCADE,
    person TEXT NOT NULL,
    id     TEXT NOT NULL,
    PRIMARY KEY (task, id)
);
CREATE INDEX task_needs_id ON task_needs (person, id);

-- A task as given to one member. Only that member may answer it.
CREATE TABLE runs (
    task   BIGINT NOT NULL REFERENCES tasks (seq) ON DELETE CASCADE,
    person TEXT NOT NULL,
    member TEXT NOT NULL,
    node   TEXT NOT NULL,
    stage  TEXT NOT NULL, -- sent, acked, answered, or withdrawn when usher wrote the result
    sealed BYTEA,
    PRIMARY KEY (task, member)
);
CREATE INDEX runs_unacked ON runs (node, member) WHERE stage = 'sent';

-- Lines that a person typed to masters in a node's browser.
CREATE TABLE node_lines (
    person  TEXT NOT NULL REFERENCES people (id),
    member  TEXT NOT NULL,
    seq     BIGINT NOT NULL,
    expires BIGINT NOT NULL,
    sealed  BYTEA NOT NULL,
    PRIMARY KEY (person, member, seq)
);
