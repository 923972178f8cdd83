CREATE TABLE gate_outcomes (
    repository BLOB NOT NULL,
    tree TEXT NOT NULL,
    setup_command TEXT NOT NULL,
    command TEXT NOT NULL,
    expires_at REAL NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (repository, tree, setup_command, command)
);
CREATE INDEX gate_outcomes_by_expiry ON gate_outcomes (expires_at);
