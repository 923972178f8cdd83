"""Which of a sentinel's firings is due, and which were missed. Pure."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice, takewhile

from stores import cron
from stores.firings import MOST_COUNTED, Fate, Firing, Logbook
from stores.settings.sentinels import Sentinel

_GRACE = timedelta(minutes=5)
"""Long enough for a restart at the wrong moment, and too short to count as catching up."""
_CORRECTION = timedelta(hours=3)
"""A clock that goes back further than this was wrong before, so what it had reached is void."""


@dataclass(frozen=True)
class Reckoning:
    logbook: Logbook
    """With `missed` noted in it."""
    missed: Firing | None = None
    due: datetime | None = None


def reckon(sentinel: Sentinel, logbook: Logbook | None, now: datetime) -> Reckoning:
    """A schedule that is new, edited or switched back on counts from now."""
    schedule = sentinel.schedule.cron if sentinel.enabled else None
    book = logbook or Logbook(name=sentinel.name, cron=schedule, settled_until=now)
    if book.cron != schedule or book.settled_until > now + _CORRECTION:
        return Reckoning(book.but(cron=schedule, settled_until=now))
    if schedule is None:
        return Reckoning(book)
    too_late = _between(schedule, book.settled_until, now - _GRACE)
    in_time = _between(schedule, max(book.settled_until, now - _GRACE), now)
    if not too_late and not in_time:
        return Reckoning(book)
    book, passed = book.but(settled_until=now), too_late + in_time[:-1]
    missed = Firing(at=passed[0], fate=Fate.MISSED, count=len(passed)) if passed else None
    return Reckoning(book.noting(missed) if missed else book, missed, max(in_time, default=None))


def next_firing(sentinel: Sentinel, logbook: Logbook, now: datetime) -> datetime | None:
    after = max(now, logbook.settled_until)
    return sentinel.schedule.next_after(after) if sentinel.enabled else None


def _between(schedule: str, after: datetime, until: datetime) -> list[datetime]:
    firings = takewhile(lambda due: due <= until, cron.firings_after(schedule, after))
    return list(islice(firings, MOST_COUNTED))
