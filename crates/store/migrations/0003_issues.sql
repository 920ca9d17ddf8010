ALTER TABLE tasks ADD COLUMN issue TEXT; -- the address of the issue that it came from, in lowercase

CREATE INDEX tasks_by_issue ON tasks (issue) WHERE issue IS NOT NULL;
