"""`sentinels.json`: events to emit on a schedule. Cron expressions are read in local time."""

import os
import re
from collections.abc import Iterator
from datetime import UTC, datetime, tzinfo
from functools import lru_cache
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfoNotFoundError

from pydantic import Field, StrictBool, field_validator, model_validator

from stores.errors import InvalidInput, NotFound, Refused
from stores.events import Throttle
from stores.record import Json
from stores.settings.document import AnyCase, Document, NonBlank, require_unique
from stores.work.source import Source, SourceKind

_FIELDS = ("second", "minute", "hour", "day of the month", "month", "day of the week")
_SHORTHANDS = ("@hourly", "@daily", "@midnight", "@weekly", "@monthly", "@yearly", "@annually")
# croniter reads R as a number picked anew each time, which would make a schedule unrepeatable.
_RANDOM = re.compile(r"\br\b", re.IGNORECASE)
_RANGE = re.compile(r"(?<![^\s,])(\w+)-(\w+)(?:/[1-9]\d*)?(?![^\s,#])")
_MONTHS, _DAYS = "jan feb mar apr may jun jul aug sep oct nov dec", "sun mon tue wed thu fri sat"
_NUMBERS = {name: str(n) for n, name in (*enumerate(_MONTHS.split(), 1), *enumerate(_DAYS.split()))}
_SEEDS = {
    "nightly-maintenance": ("0 2 * * *", "maintenance_cycle_started"),
    "daily-commit-digest": ("0 17 * * *", "commit_digest_started"),
    "ops-digest": ("0 */3 * * *", "ops_digest_started"),
    "nightly-supply-chain": ("0 6 * * *", "supply_chain_scan_started"),
    "work-reconciler": ("30 */3 * * *", "work_reconcile_started"),
}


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


def usable_cron(written: str) -> str:
    if fault := fault_in(written):
        raise ValueError(f"'{written}' is not a usable cron expression: {fault}")
    return written


def firings_after(cron: str, moment: datetime) -> Iterator[datetime]:
    """In UTC, because two times in one zone compare by the wall clock, which repeats in autumn."""
    from croniter import croniter  # 50 ms that most commands can skip.

    cron = _without_ranges_of_one(cron)
    firings = croniter(cron, moment.astimezone(_local_zone()), second_at_beginning=True)
    hourly = firings.expanded[1] == ["*"]
    for due in firings.all_next(datetime):
        # When clocks go back an hour happens twice. A fixed hour should still fire only once.
        if hourly or not due.fold:
            yield due.astimezone(UTC)


def _without_ranges_of_one(cron: str) -> str:
    """To cron, `7-7` is 7. croniter would read it as every value."""

    def shortened(found: re.Match[str]) -> str:
        low, high = (_NUMBERS.get(it.lower(), it).lstrip("0") for it in found.groups())
        is_sunday = (low, high) == ("7", "") and " " not in cron[found.end() :]
        return found[1] if low == high or is_sunday else found[0]

    return _RANGE.sub(shortened, cron)


def _can_fire(cron: str) -> bool:
    from croniter import CroniterError, croniter

    cron = _without_ranges_of_one(cron)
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


class Schedule(Document):
    cron: NonBlank
    """Five fields, or six with seconds first. Read in local time."""

    @field_validator("cron")
    @classmethod
    def _can_fire(cls, written: str) -> str:
        return usable_cron(written)

    def next_after(self, moment: datetime) -> datetime:
        return next(firings_after(self.cron, moment))


class Emission(Document):
    event_type: NonBlank
    project: NonBlank = "system"
    throttle: Annotated[Throttle, AnyCase] = Throttle.FULL
    payload: Json = Field(default_factory=dict)


class Sentinel(Document):
    name: NonBlank
    schedule: Schedule
    emit: Emission
    enabled: StrictBool = True

    @property
    def source(self) -> Source:
        return Source(kind=SourceKind.SENTINEL, ref=self.name)


class Sentinels(Document):
    version: Literal[1] = 1
    sentinels: tuple[Sentinel, ...] = ()
    seeds_offered: tuple[NonBlank, ...] = ()
    """Each built-in sentinel is added once, so one that the owner takes out stays out."""

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        require_unique("sentinel", (sentinel.name for sentinel in self.sentinels))
        return self

    def seeded(self) -> Self:
        """With the built-in sentinels that are new to this file. Nothing in it is changed."""
        new = [name for name in _SEEDS if name not in self.seeds_offered]
        missing = [_seed(name) for name in new if name not in self._by_name()]
        return self.but(
            sentinels=(*self.sentinels, *missing), seeds_offered=(*self.seeds_offered, *new)
        )

    def get(self, name: str) -> Sentinel:
        by_name = self._by_name()
        if name not in by_name:
            raise NotFound.among("sentinel", name, by_name, "`foundry sentinel list` shows them.")
        return by_name[name]

    def adding(self, new: Sentinel) -> Self:
        if new.name in self._by_name():
            raise Refused(f"There is already a sentinel named '{new.name}'. Remove it first.")
        return self.but(sentinels=(*self.sentinels, new))

    def without(self, name: str) -> Self:
        unwanted = self.get(name)
        return self.but(sentinels=tuple(each for each in self.sentinels if each is not unwanted))

    def switching(self, name: str, enabled: bool) -> Self:
        chosen = self.get(name)
        switched = (
            each.but(enabled=enabled) if each is chosen else each for each in self.sentinels
        )
        return self.but(sentinels=tuple(switched))

    def _by_name(self) -> dict[str, Sentinel]:
        return {sentinel.name: sentinel for sentinel in self.sentinels}


def _seed(name: str) -> Sentinel:
    when, event_type = _SEEDS[name]
    return Sentinel(name=name, schedule=Schedule(cron=when), emit=Emission(event_type=event_type))
