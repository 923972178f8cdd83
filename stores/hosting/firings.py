"""What each sentinel has done, and up to when."""

from datetime import datetime
from enum import StrEnum
from typing import Self

from stores.database import Tx
from stores.record import Record, Timestamp

MOST_COUNTED = 1000
"""Missed firings in one stretch. A schedule in seconds misses too many to walk through."""

_REMEMBERED = 10


class FiringKind(StrEnum):
    FIRED = "fired"
    BY_HAND = "by_hand"
    MISSED = "missed"
    """No engine ran at the time, or the host was asleep."""
    OVERLAPPED = "overlapped"
    REFUSED = "refused"
    CIRCULAR = "circular"
    """A trigger's own run led to the event."""


class Firing(Record):
    """One that happened, or a stretch of them that were skipped for one reason."""

    at: Timestamp
    fate: FiringKind
    count: int = 1
    event_id: str | None = None
    reason: str | None = None


class FiringHistory(Record):
    name: str
    cron: str | None = None
    """The schedule that `settled_until` speaks of. None while the sentinel is disabled."""
    settled_until: Timestamp
    """Whatever was due up to here has fired or been skipped, and never will again."""
    last: Firing | None = None
    """The newest that emitted an event."""
    recent: tuple[Firing, ...] = ()
    """Newest first."""

    def noting(self, firing: Firing) -> Self:
        if firing.event_id:
            return self.but(last=firing, recent=(firing, *self.recent)[:_REMEMBERED])
        earlier = self.recent
        if earlier and (earlier[0].fate, earlier[0].reason) == (firing.fate, firing.reason):
            firing, earlier = earlier[0].but(count=earlier[0].count + firing.count), earlier[1:]
        return self.but(recent=(firing, *earlier)[:_REMEMBERED])


def save(tx: Tx, history: FiringHistory) -> None:
    tx.execute("INSERT OR REPLACE INTO logbooks VALUES (?, ?)", (history.name, history.to_text()))


def find(tx: Tx, name: str) -> FiringHistory | None:
    row = tx.execute("SELECT body FROM logbooks WHERE name = ?", (name,)).fetchone()
    return None if row is None else FiringHistory.model_validate_json(row[0])


def settle_all_until(tx: Tx, moment: datetime) -> None:
    """For a restored copy, which cannot tell what has fired since."""
    for (body,) in tx.execute("SELECT body FROM logbooks").fetchall():
        save(tx, FiringHistory.model_validate_json(body).but(settled_until=moment))


def keep_only(tx: Tx, names: list[str]) -> None:
    tx.execute(f"DELETE FROM logbooks WHERE name NOT IN ({', '.join('?' * len(names))})", names)
