"""Cron expressions, read in local time."""

import os
import re
from collections.abc import Iterator
from datetime import UTC, datetime, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfoNotFoundError

from stores.errors import InvalidInput

_FIELDS = ("second", "minute", "hour", "day of the month", "month", "day of the week")
_SHORTHANDS = ("@hourly", "@daily", "@midnight", "@weekly", "@monthly", "@yearly", "@annually")
# croniter reads R as a number picked anew each time, which would make a schedule unrepeatable.
_RANDOM = re.compile(r"\br\b", re.IGNORECASE)


def fault_in(cron: str) -> str | None:
    parts = cron.split()
    if cron.lower() in _SHORTHANDS:
        return None
    if len(parts) not in (5, 6):
        return f"it needs five fields ({', '.join(_FIELDS[1:])}), or six with seconds first"
    if not _RANDOM.search(cron) and _can_fire(cron):
        return None
    for position, (field, part) in enumerate(zip(_FIELDS[-len(parts) :], parts, strict=True)):
        alone = " ".join(part if n == position else "*" for n in range(len(parts)))
        if _RANDOM.search(part) or not _can_fire(alone):
            return f"'{part}' is not a valid {field}"
    return "that day never comes"


def firings_after(cron: str, moment: datetime) -> Iterator[datetime]:
    """In UTC, because two times in one zone compare by the wall clock, which repeats in autumn."""
    from croniter import croniter  # 50 ms that most commands can skip.

    firings = croniter(cron, moment.astimezone(_local_zone()), second_at_beginning=True)
    hourly = firings.expanded[1] == ["*"]
    for due in firings.all_next(datetime):
        # When clocks go back an hour happens twice. A fixed hour should still fire only once.
        if hourly or not due.fold:
            yield due.astimezone(UTC)


def _can_fire(cron: str) -> bool:
    from croniter import CroniterError, croniter

    try:
        croniter.expand(cron, second_at_beginning=True, strict=True)
        croniter(cron, second_at_beginning=True).get_next()
    except CroniterError:
        return False
    return True


def _local_zone() -> tzinfo:
    return _zone_for(os.environ.get("TZ"))


@lru_cache(maxsize=1)
def _zone_for(_tz: str | None) -> tzinfo:
    """tzlocal would keep its first answer even after TZ has changed."""
    from tzlocal import reload_localzone

    try:
        return reload_localzone()
    except ZoneInfoNotFoundError:
        raise InvalidInput(
            "Schedules need a named time zone. Set TZ to one, such as Europe/Berlin."
        ) from None
