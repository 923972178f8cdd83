"""The `expires` date on a decision that someone means to revisit."""

import re
from contextlib import suppress
from datetime import date, datetime

_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:[T ].*)?", re.IGNORECASE)
_YEAR_LAST = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %m %Y", "%m %d %Y")


def last_day(expires: str) -> date | None:
    """None if it is no date, or could be two, as 01/02/2027 could."""
    parts = _YEAR_FIRST.fullmatch(expires.strip())
    words = " ".join(parts.groups() if parts else re.findall(r"\w+", expires))
    readings = set()
    for spelling in ("%Y %m %d",) if parts else _YEAR_LAST:
        with suppress(ValueError):
            readings.add(datetime.strptime(words, spelling).date())  # noqa: DTZ007
    return readings.pop() if len(readings) == 1 else None


def lapse(expires: str | None, today: date) -> str | None:
    """Why the decision no longer stands. A date that cannot be read ends it too."""
    if expires is None:
        return None
    day = last_day(expires)
    if day is None:
        return f"its expiry '{expires}' cannot be read; write it like 2027-01-31"
    return f"expired on {day}" if day < today else None
