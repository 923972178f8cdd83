-- Each labelled issue that has become a task, by the first item of its piece.

CREATE TABLE watched_issues (
    item_id TEXT PRIMARY KEY,
    project TEXT NOT NULL,
    open INTEGER NOT NULL,
    body TEXT NOT NULL
);
CREATE INDEX open_watched_issues ON watched_issues (project) WHERE open;
