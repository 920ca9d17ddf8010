CREATE TABLE missions (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    is_open    INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    record     TEXT NOT NULL,
    origin     TEXT UNIQUE
) STRICT;
