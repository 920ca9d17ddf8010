CREATE TABLE tasks (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    is_open    INTEGER NOT NULL, -- 1 while it can move, or waits for the user
    updated_at INTEGER NOT NULL,
    record     TEXT NOT NULL     -- the whole task, as JSON
) STRICT;

CREATE INDEX tasks_open ON tasks (id) WHERE is_open = 1;
