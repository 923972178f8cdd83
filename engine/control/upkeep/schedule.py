"""The sentinels as they stand: when each fires next, how it last went, and what it skipped."""

from dataclasses import dataclass
from datetime import datetime
from itertools import takewhile
from typing import Literal, TypeAlias

from engine.control.host.engines import engine_status
from engine.control.work.queue import activity_of
from engine.hosting.due_firings import find_due, next_firing
from stores import times
from stores.database import Tx
from stores.dispatch import chains, steps
from stores.dispatch.steps import StepState
from stores.errors import FoundryError
from stores.hosting import firings
from stores.hosting.engine_info import Role
from stores.hosting.firings import Firing
from stores.record import Json, Record
from stores.settings.sentinels import Sentinel
from stores.store import Store
from stores.work import items
from stores.work.items import State

FiringState: TypeAlias = Literal["queued", "running", "succeeded", "failed", "cancelled"]

_OF_AN_ITEM: dict[State, FiringState] = {
    State.QUEUED: "queued",
    State.HELD: "queued",
    State.RUNNING: "running",
    State.LANDED: "succeeded",
    State.CANCELLED: "cancelled",
}


class FiringResult(Record):
    outcome: FiringState
    summary: str
    item_id: str | None = None


@dataclass(frozen=True)
class FiringEntry:
    firing: Firing
    result: FiringResult | None
    """None if it was skipped."""

    def to_output(self) -> Json:
        return self.firing.to_output() | (self.result.to_output() if self.result else {})


@dataclass(frozen=True)
class Scheduled:
    sentinel: Sentinel
    next_fire_at: datetime | None
    last: FiringEntry | None
    recent: list[FiringEntry]
    """Newest first."""

    @property
    def skipped(self) -> int:
        """Since it last fired."""
        since = takewhile(lambda each: each.result is None, self.recent)
        return sum(each.firing.count for each in since)

    def to_output(self) -> Json:
        return self.sentinel.to_output() | {
            "next_fire_at": self.next_fire_at and times.rfc3339(self.next_fire_at),
            "last_firing": self.last and self.last.to_output(),
            "skipped": self.skipped,
            "recent": [each.to_output() for each in self.recent],
        }


@dataclass(frozen=True)
class Upcoming:
    name: str
    at: datetime


async def list_sentinels(store: Store) -> list[Scheduled]:
    sentinels = store.sentinels.read().seeded().sentinels
    return await store.db.read(lambda tx: [_scheduled(tx, each) for each in sentinels])


async def get_sentinel(store: Store, name: str) -> Scheduled:
    sentinel = store.sentinels.read().seeded().get(name)
    return await store.db.read(lambda tx: _scheduled(tx, sentinel))


def upcoming(store: Store) -> Upcoming | None:
    """The next firing, if there is an engine to make it."""
    if firing_engine(store) is None:
        return None
    try:
        now, sentinels = times.now(), store.sentinels.current().seeded().sentinels
        due = [Upcoming(it.name, it.schedule.next_after(now)) for it in sentinels if it.enabled]
    except FoundryError:  # Listing them says why.
        return None
    return min(due, key=lambda each: each.at, default=None)


def firing_engine(store: Store) -> Role | None:
    """The kind of engine that is firing sentinels just now."""
    engine = engine_status(store)
    return engine.role if engine and engine.role is not Role.UNTIL_IDLE else None


def _scheduled(tx: Tx, sentinel: Sentinel) -> Scheduled:
    """Worked out up to now, so that missed firings show before any engine has noted them."""
    now = times.now()
    history = find_due(sentinel, firings.find(tx, sentinel.name), now).history
    return Scheduled(
        sentinel=sentinel,
        next_fire_at=next_firing(sentinel, history, now),
        last=entry_of(tx, history.last) if history.last else None,
        recent=[entry_of(tx, each) for each in history.recent],
    )


def entry_of(tx: Tx, firing: Firing) -> FiringEntry:
    return FiringEntry(firing, _result(tx, firing.event_id) if firing.event_id else None)


def _result(tx: Tx, root_id: str) -> FiringResult:
    if item := items.with_root(tx, root_id):
        while later := item.outcome.continued_by:  # A workflow, answered, resumed or rewound.
            item = items.get(tx, later)
        return FiringResult(
            outcome=_OF_AN_ITEM.get(item.state, "failed"), summary=item.reason, item_id=item.id
        )
    chain = chains.get(tx, root_id)
    if chain.finished_at is None:
        return FiringResult(
            outcome="running", summary=activity_of(tx, root_id) or "waiting for its parts"
        )
    ran = steps.started_in(tx, root_id)
    telling = [step for step in ran if step.state is StepState.FAILED] or ran
    summary = telling[-1].summary if telling else f"nothing took {chain.event_type}"
    return FiringResult(outcome="succeeded" if chain.success else "failed", summary=summary)
