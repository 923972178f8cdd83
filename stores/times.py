"""Times as Foundry stores, shows and reads them."""

import re
from datetime import UTC, date, datetime, time, timedelta

from stores.errors import InvalidInput

END_OF_TIME = datetime.max.replace(tzinfo=UTC)

_DURATION = re.compile(r"(\d{1,6})\s*([smhdw])")
_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


def now() -> datetime:
    return datetime.now(UTC)


def today() -> date:
    return now().astimezone().date()


def midnight(day: date) -> datetime:
    """When a local day begins."""
    return datetime.combine(day, time()).astimezone()


def rfc3339(moment: datetime) -> str:
    """UTC ending in `+00:00`, with the shortest exact fraction of 0, 3 or 6 digits."""
    utc = moment.astimezone(UTC)
    if utc.microsecond % 1000:
        return utc.isoformat(timespec="microseconds")
    return utc.isoformat(timespec="milliseconds" if utc.microsecond else "seconds")


def stored(moment: datetime) -> str:
    return rfc3339(moment).removesuffix("+00:00") + "Z"


def parse_duration(text: str) -> timedelta:
    duration = _duration(text)
    if duration is None:
        raise InvalidInput(f"'{text}' is not a duration. Write it like 90s, 30m, 2h or 1d.")
    return duration


def parse_moment(text: str) -> datetime:
    """A duration from now, or an RFC 3339 time."""
    duration = _duration(text)
    if duration is not None:
        return now() + duration
    try:
        moment = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        raise InvalidInput(
            f"'{text}' is neither a duration (30m, 2h) nor a time (2027-01-31T09:00:00Z)."
        ) from None
    if moment.tzinfo is None:
        raise InvalidInput(f"'{text}' names no time zone. End it with Z or an offset like +01:00.")
    return moment.astimezone(UTC)


def _duration(text: str) -> timedelta | None:
    match = _DURATION.fullmatch(text.strip().lower())
    return timedelta(seconds=int(match[1]) * _UNIT_SECONDS[match[2]]) if match else None
