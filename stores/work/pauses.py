"""Which lanes start nothing new."""

from collections.abc import Iterable

from stores.database import Tx
from stores.work.items import Lane


def paused(tx: Tx) -> tuple[Lane, ...]:
    names = {row[0] for row in tx.execute("SELECT lane FROM paused_lanes")}
    return tuple(lane for lane in Lane if lane in names)


def save(tx: Tx, lanes: Iterable[Lane]) -> None:
    tx.execute("DELETE FROM paused_lanes")
    tx.executemany("INSERT INTO paused_lanes VALUES (?)", [(lane,) for lane in set(lanes)])
