-- The order in which items were last saved, so that the engine reads only those that have changed.
CREATE TABLE saved_items (
    seq INTEGER PRIMARY KEY,
    item_id TEXT NOT NULL UNIQUE
);
