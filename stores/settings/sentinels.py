"""`sentinels.json`: events to emit on a schedule."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field, StrictBool, field_validator, model_validator

from stores.errors import NotFound
from stores.events import Throttle
from stores.record import Json
from stores.settings.document import AnyCase, Document, NonBlank, require_unique


class Schedule(Document):
    cron: NonBlank
    """Five fields, or six with seconds first. Read in local time."""

    @field_validator("cron")
    @classmethod
    def _can_fire(cls, cron: str) -> str:
        from croniter import CroniterError, croniter  # 50 ms that most commands can skip.

        try:
            croniter.expand(cron, second_at_beginning=True, strict=True)
        except CroniterError as error:
            raise ValueError(f"'{cron}' is not a usable cron expression: {error}") from None
        return cron

    def next_after(self, moment: datetime) -> datetime:
        from croniter import croniter
        from tzlocal import get_localzone

        firings = croniter(self.cron, moment.astimezone(get_localzone()), second_at_beginning=True)
        due: datetime = firings.get_next(datetime)
        # When clocks go back an hour happens twice. A fixed hour should still fire only once.
        while due.fold and firings.expanded[1] != ["*"]:
            due = firings.get_next(datetime)
        return due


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


class Sentinels(Document):
    version: Literal[1] = 1
    sentinels: tuple[Sentinel, ...] = ()

    @model_validator(mode="after")
    def _names_differ(self) -> "Sentinels":
        require_unique("sentinel", (sentinel.name for sentinel in self.sentinels))
        return self

    def seeded(self) -> "Sentinels":
        """With any built-in sentinel that is missing. One that is present is left as edited."""
        reconciler = Sentinel(
            name="work-reconciler",
            schedule=Schedule(cron="30 */3 * * *"),
            emit=Emission(event_type="work_reconcile_started"),
        )
        names = {sentinel.name for sentinel in self.sentinels}
        missing = [seed for seed in [reconciler] if seed.name not in names]
        return self.but(sentinels=(*self.sentinels, *missing))

    def get(self, name: str) -> Sentinel:
        by_name = {sentinel.name: sentinel for sentinel in self.sentinels}
        if name not in by_name:
            raise NotFound.among("sentinel", name, by_name, "`foundry sentinel list` shows them.")
        return by_name[name]
