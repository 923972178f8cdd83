"""Agent sessions: one record for each agent process, whatever became of it."""

from datetime import datetime
from pathlib import Path
from typing import Literal, TypeAlias

from stores.database import Tx
from stores.record import Record, Timestamp
from stores.usage import Usage

SessionStatus: TypeAlias = Literal["ok", "agent_failed", "unavailable", "interrupted"]


class AgentSession(Record):
    id: str
    item_id: str | None = None
    project: str
    provider: str
    stream: str
    """The format of the transcript."""
    model: str | None = None
    stage: str
    transcript: Path
    started_at: Timestamp
    ended_at: Timestamp | None = None
    status: SessionStatus | None = None
    error: str | None = None
    usage: Usage | None = None


def save(tx: Tx, session: AgentSession) -> None:
    tx.execute(
        "INSERT OR REPLACE INTO agent_sessions VALUES (?, ?, ?, ?)",
        (session.id, session.item_id, session.started_at.timestamp(), session.to_text()),
    )


def find(tx: Tx, id_: str) -> AgentSession | None:
    return next(iter(_select(tx, "id = ?", id_)), None)


def of_item(tx: Tx, item_id: str) -> list[AgentSession]:
    return _select(tx, "item_id = ? ORDER BY started_at", item_id)


def started_before(tx: Tx, moment: datetime) -> list[AgentSession]:
    return _select(tx, "started_at < ? ORDER BY started_at", moment.timestamp())


def _select(tx: Tx, where: str, *values: object) -> list[AgentSession]:
    rows = tx.execute(f"SELECT body FROM agent_sessions WHERE {where}", values)
    return [AgentSession.model_validate_json(row[0]) for row in rows]
