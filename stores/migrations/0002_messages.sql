-- What the owner has told an item's agent, in the order in which they said it.
CREATE TABLE messages (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    item_id TEXT NOT NULL,
    body TEXT NOT NULL
);
CREATE INDEX messages_by_item ON messages (item_id);
