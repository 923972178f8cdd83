"""Which of a sentinel's firings is due, and which were missed. Pure."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice, takewhile

from stores.hosting.firings import MOST_COUNTED, Firing, FiringHistory, FiringKind
from stores.settings import sentinels
from stores.settings.sentinels import Sentinel

_GRACE = timedelta(minutes=5)
"""Long enough for a restart at the wrong moment, and too short to count as catching up."""
_CORRECTION = timedelta(hours=3)
"""A clock that goes back further than this was wrong before, so what it had reached is void."""


@dataclass(frozen=True)
class DueFirings:
    history: FiringHistory
    """With `missed` noted in it."""
    missed: Firing | None = None
    due: datetime | None = None


def find_due(sentinel: Sentinel, history: FiringHistory | None, now: datetime) -> DueFirings:
    schedule = sentinel.schedule.cron if sentinel.enabled else None
    updated = history or FiringHistory(name=sentinel.name, cron=schedule, settled_until=now)
    return due_on(schedule, updated, now)


def due_on(schedule: str | None, updated: FiringHistory, now: datetime) -> DueFirings:
    """A schedule that is new, edited or switched back on counts from now."""
    if updated.cron != schedule or updated.settled_until > now + _CORRECTION:
        return DueFirings(updated.but(cron=schedule, settled_until=now))
    if schedule is None:
        return DueFirings(updated)
    too_late = _between(schedule, updated.settled_until, now - _GRACE)
    in_time = _between(schedule, max(updated.settled_until, now - _GRACE), now)
    if not too_late and not in_time:
        return DueFirings(updated)
    updated, passed = updated.but(settled_until=now), too_late + in_time[:-1]
    missed = Firing(at=passed[0], fate=FiringKind.MISSED, count=len(passed)) if passed else None
    return DueFirings(
        updated.noting(missed) if missed else updated, missed, max(in_time, default=None)
    )


def next_firing(sentinel: Sentinel, history: FiringHistory, now: datetime) -> datetime | None:
    after = max(now, history.settled_until)
    return sentinel.schedule.next_after(after) if sentinel.enabled else None


def _between(schedule: str, after: datetime, until: datetime) -> list[datetime]:
    firings = takewhile(lambda due: due <= until, sentinels.firings_after(schedule, after))
    return list(islice(firings, MOST_COUNTED))
