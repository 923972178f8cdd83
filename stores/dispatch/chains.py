"""A chain is one root event and all the steps that follow from it, run depth-first."""

from datetime import datetime

from stores.database import Tx, save_row
from stores.record import Record, Timestamp


class Chain(Record):
    id: str
    """The id of the root event."""
    event_type: str
    project: str
    trace_id: str
    item_id: str | None = None
    gather_id: str | None = None
    started_at: Timestamp
    finished_at: Timestamp | None = None
    interrupted: bool = False
    """Its steps were dropped. What runs now only saves its work, and cannot be stopped."""
    success: bool | None = None


def save(tx: Tx, chain: Chain) -> None:
    save_row(tx, "chains", chain)


def remove(tx: Tx, id_: str) -> None:
    tx.execute("DELETE FROM chains WHERE id = ?", (id_,))


def find(tx: Tx, id_: str) -> Chain | None:
    return next(iter(_select(tx, "id = ?", id_)), None)


def get(tx: Tx, id_: str) -> Chain:
    return _select(tx, "id = ?", id_)[0]


def unfinished(tx: Tx) -> list[Chain]:
    return _select(tx, "finished_at IS NULL ORDER BY started_at")


def in_trace(tx: Tx, trace_id: str) -> list[Chain]:
    return _select(tx, "trace_id = ? ORDER BY started_at", trace_id)


def started_between(
    tx: Tx, start: datetime, end: datetime, project: str | None, limit: int | None
) -> list[Chain]:
    """Newest first."""
    where = "started_at >= ? AND started_at < ?" + (" AND project = ?" if project else "")
    values = [start.timestamp(), end.timestamp(), *([project] if project else [])]
    return _select(tx, f"{where} ORDER BY started_at DESC LIMIT ?", *values, limit or -1)


def _select(tx: Tx, where: str, *values: object) -> list[Chain]:
    rows = tx.execute(f"SELECT * FROM chains WHERE {where}", values)
    return [Chain.model_validate(dict(row)) for row in rows]


def items_under_way(tx: Tx) -> set[str]:
    """Those for which a step may yet run."""
    return {chain.item_id for chain in unfinished(tx) if chain.item_id}
