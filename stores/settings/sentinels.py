"""`sentinels.json`: events to emit on a schedule."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import Field, StrictBool, field_validator, model_validator

from stores import cron
from stores.errors import NotFound, Refused
from stores.events import Throttle
from stores.record import Json
from stores.settings.document import AnyCase, Document, NonBlank, require_unique
from stores.source import Source, SourceKind

_SEEDS = {
    "nightly-maintenance": ("0 2 * * *", "maintenance_cycle_started"),
    "daily-commit-digest": ("0 17 * * *", "commit_digest_started"),
    "ops-digest": ("0 */3 * * *", "ops_digest_started"),
    "nightly-supply-chain": ("0 6 * * *", "supply_chain_scan_started"),
    "work-reconciler": ("30 */3 * * *", "work_reconcile_started"),
}


class Schedule(Document):
    cron: NonBlank
    """Five fields, or six with seconds first. Read in local time."""

    @field_validator("cron")
    @classmethod
    def _can_fire(cls, written: str) -> str:
        if fault := cron.fault_in(written):
            raise ValueError(f"'{written}' is not a usable cron expression: {fault}")
        return written

    def next_after(self, moment: datetime) -> datetime:
        return next(cron.firings_after(self.cron, moment))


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
