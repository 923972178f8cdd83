-- Times in columns are epoch seconds, there to sort by. A `body` is the record as JSON.

CREATE TABLE events (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    event_type TEXT NOT NULL,
    project TEXT NOT NULL,
    trace_id TEXT,
    chain_id TEXT,
    item_id TEXT,
    step_id INTEGER,
    body TEXT NOT NULL
);
CREATE INDEX events_by_type ON events (event_type);
CREATE INDEX events_by_trace ON events (trace_id);
CREATE INDEX events_by_chain ON events (chain_id);
CREATE INDEX events_by_item ON events (item_id) WHERE item_id IS NOT NULL;

CREATE TABLE chains (
    id TEXT PRIMARY KEY,
    event_type TEXT NOT NULL,
    project TEXT NOT NULL,
    trace_id TEXT NOT NULL,
    item_id TEXT,
    gather_id TEXT,
    started_at REAL NOT NULL,
    finished_at REAL,
    interrupted INTEGER NOT NULL,
    success INTEGER
);
CREATE INDEX chains_by_start ON chains (started_at);
CREATE INDEX chains_by_project ON chains (project, started_at);
CREATE INDEX chains_by_trace ON chains (trace_id);
CREATE INDEX open_chains ON chains (started_at) WHERE finished_at IS NULL;

CREATE TABLE steps (
    id INTEGER PRIMARY KEY,
    chain_id TEXT NOT NULL,
    event_id TEXT NOT NULL,
    block TEXT NOT NULL,
    span_id TEXT NOT NULL,
    state TEXT NOT NULL,
    attempt INTEGER NOT NULL,
    retries INTEGER NOT NULL,
    deaths INTEGER NOT NULL,
    irrevocable INTEGER NOT NULL,
    wake_at REAL,
    started_at REAL,
    finished_at REAL,
    summary TEXT NOT NULL,
    output TEXT NOT NULL
);
CREATE INDEX steps_by_chain ON steps (chain_id);
CREATE INDEX unfinished_steps ON steps (chain_id, id) WHERE finished_at IS NULL;

CREATE TABLE gathers (
    id TEXT PRIMARY KEY,
    chain_id TEXT NOT NULL,
    body TEXT NOT NULL
);

CREATE TABLE items (
    id TEXT PRIMARY KEY,
    project TEXT NOT NULL,
    state TEXT NOT NULL,
    section TEXT NOT NULL,
    placed_at REAL NOT NULL,
    occupying INTEGER NOT NULL,
    source TEXT,
    root_event_id TEXT,
    branch TEXT,
    words TEXT NOT NULL,
    body TEXT NOT NULL
);
CREATE INDEX items_by_section ON items (section, placed_at, id);
CREATE INDEX items_by_project ON items (project, section, placed_at, id);
CREATE INDEX items_by_source ON items (source, section, placed_at, id);
CREATE INDEX items_by_campaign ON items (json_extract(body, '$.campaign'), section, placed_at, id)
    WHERE json_extract(body, '$.campaign') IS NOT NULL;
CREATE INDEX items_by_root ON items (root_event_id);
CREATE INDEX items_by_branch ON items (branch) WHERE branch IS NOT NULL;
CREATE INDEX occupying_items ON items (id) WHERE occupying;
CREATE INDEX routine_items ON items (id) WHERE json_extract(body, '$.routine');

CREATE TABLE runs (
    item_id TEXT PRIMARY KEY,
    body TEXT NOT NULL
);

CREATE TABLE workflow_runs (
    item_id TEXT PRIMARY KEY,
    body TEXT NOT NULL
);

CREATE TABLE agent_sessions (
    id TEXT PRIMARY KEY,
    item_id TEXT,
    campaign TEXT,
    started_at REAL NOT NULL,
    usd REAL,
    body TEXT NOT NULL
);
CREATE INDEX agent_sessions_by_item ON agent_sessions (item_id, started_at);
CREATE INDEX agent_sessions_by_campaign ON agent_sessions (campaign, started_at, usd);
CREATE INDEX agent_sessions_by_start ON agent_sessions (started_at, usd);

CREATE TABLE campaigns (
    name TEXT PRIMARY KEY,
    status TEXT NOT NULL,
    body TEXT NOT NULL
);
CREATE INDEX campaigns_by_status ON campaigns (status, name);

CREATE TABLE initiatives (
    name TEXT PRIMARY KEY,
    status TEXT NOT NULL,
    body TEXT NOT NULL
);
CREATE INDEX initiatives_by_status ON initiatives (status, name);

CREATE TABLE steerings (
    seq INTEGER PRIMARY KEY,
    initiative TEXT NOT NULL,
    id TEXT NOT NULL,
    body TEXT NOT NULL,
    UNIQUE (initiative, id)
);

CREATE TABLE findings (
    seq INTEGER PRIMARY KEY,
    initiative TEXT NOT NULL,
    id TEXT NOT NULL,
    body TEXT NOT NULL,
    UNIQUE (initiative, id)
);

CREATE TABLE outages (
    provider TEXT PRIMARY KEY,
    body TEXT NOT NULL
);

CREATE TABLE logbooks (
    name TEXT PRIMARY KEY,
    body TEXT NOT NULL
);

CREATE TABLE deliveries (
    id INTEGER PRIMARY KEY,
    alert TEXT NOT NULL,
    target TEXT NOT NULL,
    pending INTEGER NOT NULL,
    body TEXT NOT NULL,
    UNIQUE (alert, target)
);
CREATE INDEX deliveries_by_target ON deliveries (target, id);
CREATE INDEX pending_deliveries ON deliveries (id) WHERE pending;

CREATE TABLE reported (
    key TEXT PRIMARY KEY,
    occurred_at REAL NOT NULL
);

CREATE TABLE undelivered (
    event_id TEXT NOT NULL
);

CREATE TABLE paused_lanes (
    lane TEXT PRIMARY KEY
);

CREATE TABLE marks (
    name TEXT PRIMARY KEY,
    value REAL NOT NULL
);
