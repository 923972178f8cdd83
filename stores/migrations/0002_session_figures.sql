-- What spend adds up is kept beside each session, so that a week's totals parse no JSON.
-- SQLite can add a stored column only by making the table again.

CREATE TABLE sessions_with_figures (
    id TEXT PRIMARY KEY,
    item_id TEXT,
    campaign TEXT,
    started_at REAL NOT NULL,
    usd REAL,
    body TEXT NOT NULL,
    kind TEXT AS (json_extract(
        body, '$.project', '$.stage', '$.provider',
        '$.cost.basis', '$.cost.unpriced_models', '$.cost.limitations', '$.cost.usage_fault'
    )) STORED,
    seconds REAL AS (round(86400 * (
        julianday(json_extract(body, '$.ended_at')) - julianday(json_extract(body, '$.started_at'))
    ), 3)) STORED,
    estimated_usd REAL AS (json_extract(body, '$.cost.estimated_usd')) STORED,
    input_tokens INTEGER AS (json_extract(body, '$.usage.input_tokens')) STORED,
    cache_read_tokens INTEGER AS (json_extract(body, '$.usage.cache_read_tokens')) STORED,
    cache_write_tokens INTEGER AS (json_extract(body, '$.usage.cache_write_tokens')) STORED,
    output_tokens INTEGER AS (json_extract(body, '$.usage.output_tokens')) STORED
);
INSERT INTO sessions_with_figures SELECT * FROM agent_sessions ORDER BY rowid;
DROP TABLE agent_sessions;
ALTER TABLE sessions_with_figures RENAME TO agent_sessions;

CREATE INDEX agent_sessions_by_item ON agent_sessions (item_id, started_at);
CREATE INDEX agent_sessions_by_campaign ON agent_sessions (campaign, started_at, usd);
CREATE INDEX agent_sessions_by_start ON agent_sessions (started_at, usd);
