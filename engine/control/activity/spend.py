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
from stores.work import session_totals, sessions
from stores.work.session_totals import TOKENS, Totals
from stores.work.sessions import AgentSession, Basis

WEEK = 7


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
    return _tally(key, [*map(session_totals.of, found)])


def _tally(key: str, found: Sequence[Totals]) -> Tally:
    def runs_with(basis: Basis | None) -> int:
        return sum(each.runs for each in found if each.basis is basis)

    partly = [each for each in found if each.basis is Basis.PARTIALLY_PRICED]
    measured = [each for each in found if each.basis not in (None, Basis.UNMEASURED)]
    tokens = {name: sum(each.tokens[n] for each in measured) for n, name in enumerate(TOKENS)}
    return Tally.model_validate(
        {
            "key": key,
            "runs": sum(each.runs for each in found),
            "running": runs_with(None),
            "unmeasured": runs_with(Basis.UNMEASURED),
            "partial": runs_with(Basis.PARTIALLY_PRICED),
            "usd": round(sum(each.usd for each in found), 9),
            "estimated_usd": round(sum(each.estimated_usd for each in found), 9),
            "seconds": sum(each.seconds for each in found),
            "unpriced_models": sorted({name for each in partly for name in each.unpriced_models}),
            "limitations": sorted({text for each in partly for text in each.limitations}),
            "usage_faults": sorted({each.usage_fault for each in found if each.usage_fault}),
            "total_tokens": sum(tokens.values()),
            **tokens,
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
    """A past day whose runs have all ended is read again only if it has gained some."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._closed: dict[date, list[Totals]] = {}

    async def breakdown(self, days: int = WEEK) -> Breakdown:
        """Of this many local days, ending with today."""
        today = times.today()
        dates = [today - timedelta(days=back) for back in reversed(range(days))]
        found = await self._store.db.read(
            lambda tx: {day: self._of(tx, day) for day in dates}, slow=True
        )
        for day in dates[:-1]:
            if all(each.basis for each in found[day]):
                self._closed[day] = found[day]
        everything = [each for day in dates for each in found[day]]
        by_day = {day: _tally(str(day), found[day]) for day in dates}
        busy_days = tuple(each for each in by_day.values() if each.runs)
        groups = {
            by: busy_days if by is Grouping.DAY else _tallies(everything, by) for by in Grouping
        }
        return Breakdown(by_day, groups, _tally("total", everything))

    def _of(self, tx: Tx, day: date) -> list[Totals]:
        start, end = times.midnight(day), times.midnight(day + timedelta(1))
        known = self._closed.get(day, [])
        if sum(each.runs for each in known) == session_totals.count_between(tx, start, end):
            return known
        return session_totals.started_between(tx, start, end)


def _tallies(found: Sequence[Totals], by: Grouping) -> tuple[Tally, ...]:
    alike = defaultdict(list)
    for each in found:
        alike[getattr(each, by)].append(each)
    return tuple(_tally(key, alike[key]) for key in sorted(alike))
