-- Times are microseconds since 1970.

CREATE TABLE ledger (
    id      INTEGER PRIMARY KEY,
    key     TEXT NOT NULL UNIQUE,
    time    INTEGER NOT NULL,
    routine INTEGER NOT NULL, -- 1 for a tool call on which no rule fired
    folds   INTEGER NOT NULL, -- 1 for one that becomes a count when it is old
    entry   TEXT NOT NULL     -- the whole entry, as JSON
) STRICT;

CREATE INDEX ledger_by_time ON ledger (time);
CREATE INDEX ledger_notable ON ledger (time) WHERE routine = 0;
CREATE INDEX ledger_folding ON ledger (time) WHERE folds = 1;

CREATE TRIGGER ledger_is_never_edited BEFORE UPDATE ON ledger
BEGIN
    SELECT RAISE(ABORT, 'ledger entries are never edited');
END;

-- What is left of the entries that fold, once they are old.
CREATE TABLE ledger_counts (
    day     TEXT NOT NULL,
    source  TEXT NOT NULL,
    project TEXT NOT NULL,
    kind    TEXT NOT NULL,
    count   INTEGER NOT NULL,
    PRIMARY KEY (day, source, project, kind)
) STRICT, WITHOUT ROWID;

-- With AUTOINCREMENT, an ID that a person was once shown never names anything else.
CREATE TABLE approvals (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    digest     TEXT NOT NULL,
    request    TEXT NOT NULL, -- what the person is shown, as JSON
    state      TEXT NOT NULL,
    asked_at   INTEGER NOT NULL,
    expires_at INTEGER NOT NULL,
    used_by    TEXT,          -- the tool call that used it up
    twin       TEXT           -- the one further hook of that call that may still pass
) STRICT;

CREATE INDEX approvals_by_digest ON approvals (digest);

CREATE TABLE grants (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    rule       TEXT NOT NULL,
    project    TEXT,
    session    TEXT,
    digest     TEXT,
    granted_at INTEGER NOT NULL,
    expires_at INTEGER,
    revoked_at INTEGER
) STRICT;
