"""Agent sessions: one record for each agent process, whatever became of it."""

from datetime import datetime
from pathlib import Path
from typing import Literal, TypeAlias

from stores.database import Tx
from stores.record import Record, Timestamp
from stores.usage import Cost, Usage

SessionStatus: TypeAlias = Literal["ok", "agent_failed", "unavailable", "interrupted"]


class AgentSession(Record):
    id: str
    item_id: str | None = None
    project: str
    campaign: str | None = None
    provider: str
    fallback_for: str | None = None
    """The provider that was asked for, if this one stood in."""
    stream: str
    """The format of the transcript."""
    model: str | None = None
    stage: str
    prompt_bytes: int | None = None
    transcript: Path
    started_at: Timestamp
    ended_at: Timestamp | None = None
    status: SessionStatus | None = None
    error: str | None = None
    failure: str | None = None
    """The kind of error."""
    usage: Usage | None = None
    cost: Cost | None = None


def save(tx: Tx, session: AgentSession) -> None:
    keys = (session.id, session.item_id, session.campaign, session.started_at.timestamp())
    tx.execute(
        "INSERT OR REPLACE INTO agent_sessions VALUES (?, ?, ?, ?, ?, ?)",
        (*keys, session.cost and session.cost.usd, session.to_text()),
    )


def find(tx: Tx, id_: str) -> AgentSession | None:
    return next(iter(_select(tx, "id = ?", id_)), None)


def of_item(tx: Tx, item_id: str) -> list[AgentSession]:
    return _select(tx, "item_id = ? ORDER BY started_at", item_id)


def started_before(tx: Tx, moment: datetime) -> list[AgentSession]:
    return _select(tx, "started_at < ? ORDER BY started_at", moment.timestamp())


def of_campaign(tx: Tx, name: str) -> list[AgentSession]:
    return _select(tx, "campaign = ? ORDER BY started_at", name)


def of_source(tx: Tx, key: str) -> list[AgentSession]:
    return _select(tx, "item_id IN (SELECT id FROM items WHERE source = ?)", key)


def started_since(tx: Tx, moment: datetime) -> list[AgentSession]:
    return _select(tx, "started_at >= ? ORDER BY started_at", moment.timestamp())


def started_between(tx: Tx, start: datetime, end: datetime) -> list[AgentSession]:
    where = "started_at >= ? AND started_at < ? ORDER BY started_at"
    return _select(tx, where, start.timestamp(), end.timestamp())


def usd_of_item(tx: Tx, item_id: str) -> float:
    return _usd(tx, "item_id = ?", item_id)


def usd_of_campaign(tx: Tx, name: str) -> float:
    return _usd(tx, "campaign = ?", name)


def usd_since(tx: Tx, moment: datetime) -> float:
    return _usd(tx, "started_at >= ?", moment.timestamp())


def count_without_a_figure(tx: Tx, since: datetime) -> int:
    """Finished runs whose cost is not known."""
    where = "started_at >= ? AND usd IS NULL AND json_extract(body, '$.ended_at') IS NOT NULL"
    return int(
        tx.execute(
            f"SELECT count(*) FROM agent_sessions WHERE {where}", (since.timestamp(),)
        ).fetchone()[0]
    )


def _usd(tx: Tx, where: str, value: object) -> float:
    """Rounded, so that ten runs at ten cents reach a cap of a dollar."""
    query = f"SELECT total(usd) FROM agent_sessions WHERE {where}"
    return round(float(tx.execute(query, (value,)).fetchone()[0]), 9)


def _select(tx: Tx, where: str, *values: object) -> list[AgentSession]:
    rows = tx.execute(f"SELECT body FROM agent_sessions WHERE {where}", values)
    return [AgentSession.model_validate_json(row[0]) for row in rows]
