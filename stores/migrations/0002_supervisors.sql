-- Each time that a supervisor, or the rule beside it, looked at an agent's work.
CREATE TABLE supervisor_looks (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    item_id TEXT NOT NULL,
    body TEXT NOT NULL
);
CREATE INDEX supervisor_looks_by_item ON supervisor_looks (item_id);
