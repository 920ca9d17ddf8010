-- Each of these tables is laid out as `tasks` is. An origin says what a record was made for, so that it is made once.

ALTER TABLE tasks ADD COLUMN origin TEXT;
CREATE UNIQUE INDEX tasks_by_origin ON tasks (origin) WHERE origin IS NOT NULL;

CREATE TABLE tickets (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    is_open    INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    record     TEXT NOT NULL,
    origin     TEXT UNIQUE
) STRICT;

CREATE TABLE reports (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    is_open    INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    record     TEXT NOT NULL,
    origin     TEXT UNIQUE
) STRICT;

CREATE TABLE experiments (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    is_open    INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    record     TEXT NOT NULL,
    origin     TEXT UNIQUE
) STRICT;

CREATE TABLE waves (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    is_open    INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    record     TEXT NOT NULL,
    origin     TEXT UNIQUE
) STRICT;

CREATE INDEX tickets_open ON tickets (id) WHERE is_open = 1;
