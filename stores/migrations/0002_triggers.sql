-- Workflows that the owner has switched on, each with its files as they were then.

CREATE TABLE triggers (
    name TEXT PRIMARY KEY,
    body TEXT NOT NULL
);

CREATE TABLE trigger_files (
    name TEXT PRIMARY KEY,
    files TEXT NOT NULL
);

-- What forges and webhooks have told of already, so that each becomes one event.
CREATE TABLE trigger_news (
    key TEXT PRIMARY KEY
) WITHOUT ROWID;
