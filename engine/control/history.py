"""Paging through what ran, a day at a time."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from engine.control import traces
from engine.control.traces import Workflow
from stores import items
from stores.database import Tx
from stores.store import Store
from stores.work_item import WorkItem


@dataclass(frozen=True)
class Ran:
    workflow: Workflow
    item: WorkItem | None

    @property
    def title(self) -> str:
        return self.item.objective if self.item else self.workflow.event_type


@dataclass(frozen=True)
class Day:
    runs: list[Ran]
    """Newest first."""
    earlier: date | None
    later: date | None
    """The nearest days on which anything ran."""


async def day_of(store: Store, day: date, project: str | None, limit: int) -> Day:
    workflows = await traces.history(store, day, project, limit)

    def read(tx: Tx) -> Day:
        return Day(
            [Ran(each, items.find(tx, each.item_id or "")) for each in workflows],
            _nearest(tx, "max", "<", day, project),
            _nearest(tx, "min", ">=", day + timedelta(days=1), project),
        )

    return await store.db.read(read)


def _nearest(tx: Tx, pick: str, side: str, day: date, project: str | None) -> date | None:
    where = f"started_at {side} ?" + (" AND project = ?" if project else "")
    values = [datetime.combine(day, time()).timestamp(), *filter(None, [project])]
    [found] = tx.execute(f"SELECT {pick}(started_at) FROM chains WHERE {where}", values).fetchone()
    return None if found is None else datetime.fromtimestamp(found).astimezone().date()
