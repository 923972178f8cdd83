"""Agent sessions: one record for each agent process, with what it consumed and cost."""

from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal, TypeAlias

from stores.database import Tx
from stores.record import Omitted, Record, Timestamp

SessionStatus: TypeAlias = Literal["ok", "agent_failed", "unavailable", "interrupted"]
SESSION_GONE = "session_gone"
TOLD = "told"


class Usage(Record):
    """The three input counts do not overlap. A count the provider did not give is None."""

    input_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    cache_write_1h_tokens: Annotated[int | None, Omitted] = None
    """How many of the cache writes are kept for an hour, which costs more."""
    output_tokens: int | None = None
    cost_usd: float | None = None
    model: str | None = None
    by_model: Annotated[tuple["Usage", ...], Omitted] = ()
    """The parts of the total, if more than one model worked."""

    @property
    def total_tokens(self) -> int:
        inputs = (self.input_tokens, self.cache_read_tokens, self.cache_write_tokens)
        return sum(filter(None, (*inputs, self.output_tokens)))


class Basis(StrEnum):
    PROVIDER_REPORTED = "provider_reported"
    LIST_PRICED = "list_priced"
    PARTIALLY_PRICED = "partially_priced"
    UNMEASURED = "unmeasured"


class Cost(Record):
    list_usd: float | None = None
    provider_usd: float | None = None
    estimated_usd: float | None = None
    """For the tokens of `unpriced_models`, at their provider's dearest rate."""
    basis: Basis
    unpriced_models: Annotated[tuple[str, ...], Omitted] = ()
    limitations: Annotated[tuple[str, ...], Omitted] = ()
    total_tokens: int = 0
    usage_fault: str | None = None
    """Why the cost that the agent wrote down could not be read."""

    @property
    def usd(self) -> float | None:
        """The best figure there is. None is not zero."""
        if self.provider_usd is not None:
            return self.provider_usd
        if self.estimated_usd is None:
            return self.list_usd
        return round((self.list_usd or 0) + self.estimated_usd, 9)


class AgentSession(Record):
    id: str
    item_id: str | None = None
    project: str
    campaign: str | None = None
    provider: str
    fallback_for: str | None = None
    """The provider that was asked for, if this one stood in."""
    repair_with: str | None = None
    """The stronger provider or tier, if this last try was given to one."""
    stream: str
    """The format of the transcript."""
    model: str | None = None
    stage: str
    node: str | None = None
    """Of a workflow, after those that it is nested in."""
    branch: int | None = None
    """Its index, if that node ran in a fan-out."""
    attempt: int | None = None
    """Of a repair."""
    continues: str | None = None
    """The session whose conversation it took up."""
    thread: str | None = None
    """The node of a workflow that began its conversation, if others may continue it."""
    conversation: str | None = None
    """The CLI's own id for it, if it was asked to keep it."""
    kept: Annotated[bool, Omitted] = False
    """The conversation is in the CLI's history, until Foundry deletes it."""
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

    @property
    def found_gone(self) -> bool:
        """The conversation that it was to continue could not be."""
        return self.failure == SESSION_GONE

    @property
    def can_be_taken_up(self) -> bool:
        """It finished, or its owner interrupted it in order to say something."""
        return self.status == "ok" or self.failure == TOLD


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
