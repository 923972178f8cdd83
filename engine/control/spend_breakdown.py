"""Recent spend, grouped every way from one reading."""

from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial

from engine.control.spend import Grouping, Tally, grouped, tally
from stores import sessions, times
from stores.store import Store


@dataclass(frozen=True)
class Breakdown:
    days: dict[date, Tally]
    """Oldest first, with the days on which nothing ran."""
    groups: dict[Grouping, tuple[Tally, ...]]
    total: Tally


async def breakdown(store: Store, days: int) -> Breakdown:
    """Of this many local days, ending with today."""
    dates = [times.today() - timedelta(days=back) for back in reversed(range(days))]
    found = await store.db.read(partial(sessions.started_since, moment=times.midnight(dates[0])))
    groups = {by: grouped(found, by) for by in Grouping}
    busy = {each.key: each for each in groups[Grouping.DAY]}
    by_day = {day: busy.get(str(day)) or tally(str(day), []) for day in dates}
    return Breakdown(by_day, groups, tally("total", found))
