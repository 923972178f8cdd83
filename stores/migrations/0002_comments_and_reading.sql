-- What the owner's reading of a diff leaves behind. Each row counts for its item's whole piece.

CREATE TABLE comments (
    item_id TEXT NOT NULL,
    number INTEGER NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (item_id, number)
);

CREATE TABLE read_files (
    item_id TEXT NOT NULL,
    path TEXT NOT NULL,
    content TEXT NOT NULL,
    PRIMARY KEY (item_id, path, content)
);

CREATE TABLE looks (
    seq INTEGER PRIMARY KEY,
    item_id TEXT NOT NULL,
    base TEXT NOT NULL,
    tip TEXT NOT NULL
);
CREATE INDEX looks_by_item ON looks (item_id);
