"""Recent spend, grouped every way, for a reader that looks again and again."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial
from typing import TypeAlias

from engine.control.spend import Grouping, Tally, grouped, tally
from stores import sessions, times
from stores.database import Tx
from stores.store import Store

Groups: TypeAlias = dict[Grouping, tuple[Tally, ...]]


@dataclass(frozen=True)
class Breakdown:
    days: dict[date, Tally]
    """Oldest first, with the days on which nothing ran."""
    groups: Groups
    total: Tally


class Books:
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
