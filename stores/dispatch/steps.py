"""A step is one block run for one event."""

from enum import StrEnum

from stores.database import Tx, save_row
from stores.record import Record, Timestamp


class StepState(StrEnum):
    PENDING = "pending"
    RUNNING = "running"
    WAITING = "waiting"
    OK = "ok"
    FAILED = "failed"
    STOOD_DOWN = "stood_down"


class Step(Record):
    id: int
    chain_id: str
    event_id: str
    block: str
    span_id: str
    state: StepState = StepState.PENDING
    attempt: int = 0
    """Goes up with each retry or wait, and not with a restart of the engine."""
    retries: int = 0
    deaths: int = 0
    """Engines in a row that died while this step made no progress."""
    irrevocable: bool = False
    wake_at: Timestamp | None = None
    started_at: Timestamp | None = None
    finished_at: Timestamp | None = None
    summary: str = ""
    """What it is doing now or, once finished, what came of it."""
    output: str = ""


def add(tx: Tx, chain_id: str, event_id: str, block: str, span_id: str, last: bool = False) -> None:
    """On top of its chain's stack or, if it is to run last, at the bottom."""
    next_id = _next_id(tx, last)
    save(tx, Step(id=next_id, chain_id=chain_id, event_id=event_id, block=block, span_id=span_id))


def add_finished(tx: Tx, step: Step) -> Step:
    """One that ran in another home. It is returned with the id that it has here."""
    save(tx, numbered := step.but(id=_next_id(tx, last=False)))
    return numbered


def _next_id(tx: Tx, last: bool) -> int:
    place = "min(coalesce(min(id), 0), 0) - 1" if last else "max(coalesce(max(id), 0), 0) + 1"
    return int(tx.execute(f"SELECT {place} FROM steps").fetchone()[0])


def save(tx: Tx, step: Step) -> None:
    save_row(tx, "steps", step, fixed=("chain_id", "event_id", "block", "span_id"))


def get(tx: Tx, id_: int) -> Step:
    return _select(tx, "id = ?", id_)[0]


def with_span(tx: Tx, span_id: str) -> Step | None:
    return next(iter(_select(tx, "span_id = ? ORDER BY id DESC LIMIT 1", span_id)), None)


def next_in(tx: Tx, chain_id: str) -> Step | None:
    """A chain's unfinished steps are a stack: taking the newest makes the order depth-first."""
    found = _select(tx, "chain_id = ? AND finished_at IS NULL ORDER BY id DESC LIMIT 1", chain_id)
    return next(iter(found), None)


def drop_unstarted(tx: Tx, chain_id: str) -> None:
    tx.execute("DELETE FROM steps WHERE chain_id = ? AND started_at IS NULL", (chain_id,))


def started_in(tx: Tx, chain_id: str) -> list[Step]:
    return _select(tx, "chain_id = ? AND started_at IS NOT NULL ORDER BY started_at", chain_id)


def unfinished(tx: Tx) -> list[Step]:
    """Each chain's next step comes after its others."""
    return _select(tx, "finished_at IS NULL ORDER BY chain_id, id")


def _select(tx: Tx, where: str, *values: object) -> list[Step]:
    rows = tx.execute(f"SELECT * FROM steps WHERE {where}", values)
    return [Step.model_validate(dict(row)) for row in rows]
