"""Whether an agent may run now, on which provider, and for how much.

A cap stops new runs. It never ends one, so runs in flight can overshoot it.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta
from enum import Enum, auto
from functools import cached_property

from engine.gateways.agents import agent_for
from engine.work.conditions import Conditions
from engine.work.pacing import Obstacle
from stores import times
from stores.database import Tx
from stores.errors import FoundryError
from stores.record import Record
from stores.settings.agents import tier_named
from stores.text import dollars
from stores.work import items, outages, sessions
from stores.work.items import WorkItem
from stores.work.outages import Outage


class HeldBy(Enum):
    ITEM_CAP = auto()
    FORMATION_CAP = auto()
    DAILY_CAP = auto()
    OUTAGE = auto()
    SETTINGS = auto()


@dataclass(frozen=True, kw_only=True)
class Held(Obstacle):
    cause: HeldBy
    provider: str | None = None

    @property
    def remedy(self) -> str | None:
        """What the owner can do about it."""
        match self.cause:
            case HeldBy.DAILY_CAP:
                return "It goes on at midnight, or when you raise max_usd_per_day in pacing.json."
            case HeldBy.ITEM_CAP:
                return "It goes on when you raise max_usd_per_item in pacing.json."
            case HeldBy.SETTINGS:
                return "It goes on when you mend the file."
            case HeldBy.OUTAGE if self.until is None:
                return (
                    f"Mend the cause, then run `foundry pacing resume --provider {self.provider}`."
                )
        return None


class Grant(Record):
    provider: str
    max_usd: float | None
    repair_with: str | None = None
    """The stronger provider or tier that the run is given."""


@dataclass(frozen=True)
class Cap:
    name: str
    cause: HeldBy
    spent: float
    limit: float

    @property
    def held(self) -> Held:
        reason = f"{self.name} spend cap reached: {dollars(self.spent)} of {dollars(self.limit)}"
        tomorrow = times.midnight(times.today() + timedelta(days=1))
        return Held(reason, tomorrow if self.cause is HeldBy.DAILY_CAP else None, cause=self.cause)


def _first_reached(caps: list[Cap]) -> Held | None:
    return next((cap.held for cap in caps if cap.spent >= cap.limit), None)


def _spent_on(tx: Tx, item: WorkItem) -> float:
    """A task shares its cap with its candidates. Only the owner's follow-up has a fresh one."""
    item = items.get(tx, item.candidate_of) if item.candidate_of else item
    sharing = [item, *(items.candidates_for(tx, item.id) if item.best_of else ())]
    spent = round(sum(sessions.usd_of_item(tx, it.id) for it in sharing), 9)
    before = items.get(tx, item.resumes) if item.taken_up and item.resumes else None
    return spent + (_spent_on(tx, before) if before else 0)


class Allowances:
    """Good for one transaction."""

    def __init__(self, tx: Tx, conditions: Conditions, unfit: Collection[str] = ()) -> None:
        """Providers that are `unfit` do not stand in for another."""
        self._tx = tx
        self._unfit = unfit
        self._conditions = conditions

    def before_starting(self, item: WorkItem) -> Held | None:
        """A formation acts on its own cap when a run is held, so that keeps nothing queued."""
        provider = self._conditions.provider(item.project, item.agent)
        ruling = self._rule(item, provider, self._daily)
        return ruling if isinstance(ruling, Held) else None

    def daily_hold(self) -> Held | None:
        return _first_reached(self._daily)

    def for_run(
        self, item: WorkItem, provider: str, formation_caps: list[Cap], *, last_repair: bool = False
    ) -> Grant | Held:
        tx, caps = self._tx, []
        if (limit := self._conditions.pacing.max_usd_per_item) is not None:
            caps.append(Cap("item", HeldBy.ITEM_CAP, _spent_on(tx, item), limit))
        caps += [*formation_caps, *self._daily]
        stronger = self._conditions.agents.repair_with(provider) if last_repair else None
        if stronger and not tier_named(stronger):
            if stronger not in self._outages and self._can_stand_in(stronger, item):
                provider = stronger
            else:  # The usual provider's try is better than a wait, or than none.
                stronger = None
        ruling = self._rule(item, provider, caps)
        return ruling.but(repair_with=stronger) if isinstance(ruling, Grant) else ruling

    def _rule(self, item: WorkItem, asked: str, caps: list[Cap]) -> Grant | Held:
        if unreadable := self._conditions.unreadable:
            return Held(unreadable, cause=HeldBy.SETTINGS)
        if held := _first_reached(caps):
            return held
        left = min((round(cap.limit - cap.spent, 9) for cap in caps), default=None)
        down = []
        for name in self._conditions.agents.with_fallbacks(asked):
            if name in self._outages:
                down.append(self._outages[name])
            elif name == asked or self._can_stand_in(name, item):
                return Grant(provider=name, max_usd=left)
        first_back = min(down, key=lambda outage: outage.until or times.END_OF_TIME)
        return Held(
            first_back.reason, first_back.until, cause=HeldBy.OUTAGE, provider=first_back.provider
        )

    def _can_stand_in(self, name: str, item: WorkItem) -> bool:
        agent = agent_for(name, self._conditions.agents)
        try:
            agent.require_usable(item.pool)
        except FoundryError:
            return False
        return name not in self._unfit and (agent.confined or not item.needs_confined_agent)

    @cached_property
    def _daily(self) -> list[Cap]:
        limit = self._conditions.pacing.max_usd_per_day
        spent = sessions.usd_since(self._tx, times.midnight(times.today()))
        return [] if limit is None else [Cap("daily", HeldBy.DAILY_CAP, spent, limit)]

    @cached_property
    def _outages(self) -> dict[str, Outage]:
        return outages.current(self._tx)
