-- How a workflow run stood each time it arrived at a node. `follows` names the arrival before.
CREATE TABLE workflow_checkpoints (
    item_id TEXT NOT NULL,
    step INTEGER NOT NULL,
    node TEXT NOT NULL,
    follows TEXT,
    body TEXT NOT NULL,
    PRIMARY KEY (item_id, step, node)
);
