CREATE TABLE ledger (
    id      INTEGER PRIMARY KEY,
    key     TEXT NOT NULL UNIQUE,
    time    INTEGER NOT NULL, -- microseconds since 1970
    project TEXT,
    routine INTEGER NOT NULL, -- 1 for a tool call on which the gate had no opinion
    entry   TEXT NOT NULL     -- the whole entry, as JSON
) STRICT;

CREATE INDEX ledger_by_time ON ledger (time);
CREATE INDEX ledger_notable ON ledger (time) WHERE routine = 0;

CREATE TRIGGER ledger_is_never_edited BEFORE UPDATE ON ledger
BEGIN
    SELECT RAISE(ABORT, 'ledger entries are never edited');
END;

CREATE TABLE grants (
    id         INTEGER PRIMARY KEY,
    rule       TEXT NOT NULL,
    project    TEXT NOT NULL,
    digest     TEXT NOT NULL, -- of exactly what the person was shown
    granted_at INTEGER NOT NULL,
    ended_at   INTEGER
) STRICT;

CREATE INDEX grants_by_rule ON grants (rule, digest);
