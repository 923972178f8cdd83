"""The `expires` date on a decision that someone means to revisit."""

import re
from datetime import date, datetime

_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:[T ].*)?", re.IGNORECASE)
_WITH_MONTH_NAME = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")


def last_day(expires: str) -> date | None:
    """None if it is no date, or could be two, as 01/02/2027 could."""
    parts = _YEAR_FIRST.fullmatch(expires.strip())
    words = " ".join(parts.groups() if parts else re.findall(r"\w+", expires))
    for spelling in ("%Y %m %d",) if parts else _WITH_MONTH_NAME:
        try:
            return datetime.strptime(words, spelling).date()  # noqa: DTZ007
        except ValueError:
            continue
    return None


def lapse(expires: str | None, today: date) -> str | None:
    """Why the decision no longer stands. A date that cannot be read ends it too."""
    if expires is None:
        return None
    day = last_day(expires)
    if day is None:
        return f"its expiry '{expires}' cannot be read; write it like 2027-01-31"
    return f"expired on {day}" if day < today else None
