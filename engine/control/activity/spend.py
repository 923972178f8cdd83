"""What agents have used and cost. A run with no figure is counted apart, never as free."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from enum import StrEnum
from functools import partial
from typing import Annotated, TypeAlias

from engine.work.conditions import Conditions
from stores import times
from stores.database import Tx
from stores.record import Omitted, Record, Timestamp
from stores.store import Store
from stores.work import sessions
from stores.work.sessions import AgentSession, Basis, Usage


class Grouping(StrEnum):
    PROJECT = "project"
    STAGE = "stage"
    PROVIDER = "provider"
    DAY = "day"


_KEYS: dict[Grouping, Callable[[AgentSession], str]] = {
    Grouping.PROJECT: lambda session: session.project,
    Grouping.STAGE: lambda session: session.stage,
    Grouping.PROVIDER: lambda session: session.provider,
    Grouping.DAY: lambda session: str(session.started_at.astimezone().date()),
}


class Tally(Record):
    key: str
    runs: int
    running: int
    unmeasured: int
    partial: int
    """Runs whose dollars are a lower bound, or unknown although their tokens are known."""
    usd: float
    estimated_usd: Annotated[float, Omitted] = 0
    """The part of `usd` that is for models with no price."""
    seconds: float
    input_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    output_tokens: int
    total_tokens: int
    unpriced_models: tuple[str, ...]
    limitations: tuple[str, ...]
    usage_faults: Annotated[tuple[str, ...], Omitted] = ()


class Today(Record):
    usd: float
    cap_usd: float | None
    unmeasured: int


class Spend(Record):
    since: Timestamp
    by: Grouping
    groups: tuple[Tally, ...]
    total: Tally
    today: Today


async def spend(store: Store, since: datetime, by: Grouping = Grouping.PROJECT) -> Spend:
    found = await store.db.read(partial(sessions.started_since, moment=since))
    return Spend(
        since=since,
        by=by,
        groups=grouped(found, by),
        total=tally("total", found),
        today=await today(store),
    )


async def today(store: Store) -> Today:
    start = times.midnight(times.today())
    usd, unmeasured = await store.db.read(
        lambda tx: (sessions.usd_since(tx, start), sessions.count_without_a_figure(tx, start))
    )
    return Today(
        usd=usd, cap_usd=Conditions.of(store).pacing.max_usd_per_day, unmeasured=unmeasured
    )


def grouped(found: Iterable[AgentSession], by: Grouping) -> tuple[Tally, ...]:
    groups = defaultdict(list)
    for session in found:
        groups[_KEYS[by](session)].append(session)
    return tuple(tally(key, groups[key]) for key in sorted(groups))


def tally(key: str, found: Sequence[AgentSession]) -> Tally:
    costs = [session.cost for session in found if session.cost]
    partly = [cost for cost in costs if cost.basis is Basis.PARTIALLY_PRICED]
    measured = [
        s.usage or Usage() for s in found if s.cost and s.cost.basis is not Basis.UNMEASURED
    ]
    counts = (
        "input_tokens",
        "cache_read_tokens",
        "cache_write_tokens",
        "output_tokens",
        "total_tokens",
    )
    return Tally.model_validate(
        {
            "key": key,
            "runs": len(found),
            "running": len(found) - len(costs),
            "unmeasured": len(costs) - len(measured),
            "partial": len(partly),
            "usd": round(sum(cost.usd or 0 for cost in costs), 9),
            "estimated_usd": round(sum(cost.estimated_usd or 0 for cost in costs), 9),
            "seconds": sum(
                ((s.ended_at or times.now()) - s.started_at).total_seconds() for s in found
            ),
            "unpriced_models": sorted({name for cost in partly for name in cost.unpriced_models}),
            "limitations": sorted({text for cost in partly for text in cost.limitations}),
            "usage_faults": sorted({cost.usage_fault for cost in costs if cost.usage_fault}),
            **{name: sum(getattr(usage, name) or 0 for usage in measured) for name in counts},
        }
    )


Groups: TypeAlias = dict[Grouping, tuple[Tally, ...]]


@dataclass(frozen=True)
class Breakdown:
    days: dict[date, Tally]
    """Oldest first, with the days on which nothing ran."""
    groups: Groups
    total: Tally


class SpendCache:
    """A past day whose runs have all ended cannot change, so it is read only once."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._closed: dict[date, Groups] = {}

    async def breakdown(self, days: int) -> Breakdown:
        """Of this many local days, ending with today."""
        dates = [times.today() - timedelta(days=back) for back in reversed(range(days))]
        found = {day: await self._groups_of(day) for day in dates}
        groups = {by: _merged([it for day in dates for it in found[day][by]]) for by in Grouping}
        by_day = {day: _sum(str(day), found[day][Grouping.DAY]) for day in dates}
        return Breakdown(by_day, groups, _sum("total", groups[Grouping.DAY]))

    async def _groups_of(self, day: date) -> Groups:
        if day in self._closed:
            return self._closed[day]
        is_past = day < times.today()
        groups = await self._store.db.read(partial(_read, day=day))
        if is_past and not any(each.running for each in groups[Grouping.DAY]):
            self._closed[day] = groups
        return groups


def _read(tx: Tx, day: date) -> Groups:
    found = sessions.started_between(tx, times.midnight(day), times.midnight(day + timedelta(1)))
    return {by: grouped(found, by) for by in Grouping}


def _merged(tallies: Sequence[Tally]) -> tuple[Tally, ...]:
    alike = defaultdict(list)
    for each in tallies:
        alike[each.key].append(each)
    return tuple(_sum(key, alike[key]) for key in sorted(alike))


def _sum(key: str, tallies: Sequence[Tally]) -> Tally:
    total = dict(tally(key, []))
    for name, value in (field for each in tallies for field in each):
        if isinstance(value, tuple):
            total[name] = sorted({*total[name], *value})
        elif name != "key":
            total[name] += value
    return Tally.model_validate(total)
