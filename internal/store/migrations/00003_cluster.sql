-- Both tables stay empty on SQLite, and no backup holds their rows.

-- +goose Up

-- A running server. Its row is its lease: without one it can write nothing.
CREATE TABLE replicas (
    id       TEXT NOT NULL PRIMARY KEY,
    address  TEXT NOT NULL, -- where the other replicas reach it
    port     BIGINT NOT NULL, -- where agents and people do
    expires  BIGINT NOT NULL,
    answered BIGINT NOT NULL -- the last round in which it caught up
);

-- The replica on which a person's browsers live.
CREATE TABLE homes (
    person  TEXT NOT NULL PRIMARY KEY,
    replica TEXT NOT NULL REFERENCES replicas (id) ON DELETE CASCADE
);
