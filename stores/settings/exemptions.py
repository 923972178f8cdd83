"""What a repository's owner has decided to live with, until an `expires` date.

`.supply-chain-allow.json` accepts advisories, and `.dependency-holds.json` keeps packages at or
below a version.
"""

import re
from contextlib import suppress
from datetime import date, datetime
from typing import Annotated, Literal

from pydantic import field_validator

from stores.settings.document import AnyCase, Document, NonBlank, Remark, Trimmed

_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:[T ].*)?", re.IGNORECASE)
_YEAR_LAST = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %m %Y", "%m %d %Y")
ALLOWLIST_FILE = ".supply-chain-allow.json"
HOLDS_FILE = ".dependency-holds.json"
_PREFIX = re.compile(r"v?(\d+(?:\.\d+)*)(?:\.[x*])*", re.IGNORECASE)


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


class Acceptance(Document):
    cve: NonBlank
    reason: Remark = ""
    expires: Trimmed | None = None

    @field_validator("expires", mode="before")
    @classmethod
    def _as_written(cls, value: object) -> str | None:
        """One that is no date lapses its own entry, and leaves the others standing."""
        return None if value is None else str(value)


class Allowlist(Document):
    version: Literal[1] = 1
    allowed: tuple[Acceptance, ...]


class DependencyHold(Document):
    package: NonBlank
    max: str
    """A version prefix: "1.1" admits every 1.1.x and anything lower."""
    reason: Remark = ""
    expires: Trimmed | None = None
    ecosystem: Annotated[
        Literal["cargo", "go", "hex", "maven", "npm", "pypi", "swiftpm"] | None, AnyCase
    ] = None

    @field_validator("max", mode="before")
    @classmethod
    def _a_prefix(cls, value: object) -> str:
        if isinstance(value, float):
            raise ValueError("put it in quotes, since as numbers 1.1 and 1.10 are the same")
        if prefix := _PREFIX.fullmatch(str(value).strip()):
            return prefix[1]
        raise ValueError(f'\'{value}\' is not the start of a version, such as "1" or "1.4"')


class HoldsFile(Document):
    version: Literal[1] = 1
    holds: tuple[object, ...]
    """Read one by one, so that a mistake in one hold does not release the others."""
