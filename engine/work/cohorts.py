"""The queued items, in groups that the pacing rules cannot tell apart.

The items of a *cohort* differ only in their place in line. If its first must wait, all must, and
for the same reason. So the scheduler judges the front of each cohort, however long the queue is.
No verdict is remembered, so no change of time, settings or circumstance can make one stale.
"""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from stores.database import Tx
from stores.work import items
from stores.work.items import ItemFilter, Section, State, WorkItem

_NOT_JUDGED = {
    *("id", "submitted_at", "moved_up_to", "reason", "trace_id", "root_event_id"),
    *("objective", "reworded", "origin", "note", "operator_action"),
}
"""Any other field sets an item apart, so one that is added later is safe for a rule to read."""


class _Member(NamedTuple):
    turn: float
    id: str
    reason: str
    likeness: str


class _Cohort:
    def __init__(self, project: str) -> None:
        self.project = project
        self.in_turn: list[_Member] = []
        self.by_reason: dict[str, set[str]] = defaultdict(set)


def queued(tx: Tx) -> list[WorkItem]:
    return items.in_section(tx, Section.QUEUED, ItemFilter(states=(State.QUEUED,)))


class Cohorts:
    """It holds what its transactions saw, so it must be thrown away if one does not commit."""

    def __init__(self) -> None:
        self._seen: int | None = None
        self._members: dict[str, _Member] = {}
        self._cohorts: dict[str, _Cohort] = {}

    def catch_up(self, tx: Tx) -> None:
        """With whatever any process has saved since the last time."""
        for item in queued(tx) if self._seen is None else items.saved_after(tx, self._seen):
            self._remove(item.id)
            if item.state is State.QUEUED:
                self._add(item)
        self._seen = items.last_saved(tx)

    def fronts(self, at_once: Mapping[str, int]) -> list[str]:
        """From each cohort, as many as its project could start together."""
        return [
            member.id
            for cohort in self._cohorts.values()
            for member in cohort.in_turn[: at_once.get(cohort.project, 1)]
        ]

    def led_by(self, item: WorkItem, unless_showing: str | None = None) -> list[str]:
        """The item's whole cohort, or nothing if the item is not its first."""
        cohort = self._cohorts[self._members[item.id].likeness]
        if cohort.in_turn[0].id != item.id:
            return []
        groups = (ids for reason, ids in cohort.by_reason.items() if reason != unless_showing)
        return [id_ for ids in groups for id_ in ids]

    def _add(self, item: WorkItem) -> None:
        likeness = item.model_dump_json(exclude=_NOT_JUDGED, exclude_none=True)
        member = self._members[item.id] = _Member(item.turn, item.id, item.reason, likeness)
        cohort = self._cohorts.setdefault(likeness, _Cohort(item.project))
        insort(cohort.in_turn, member)
        cohort.by_reason[item.reason].add(item.id)

    def _remove(self, id_: str) -> None:
        if member := self._members.pop(id_, None):
            cohort = self._cohorts[member.likeness]
            del cohort.in_turn[bisect_left(cohort.in_turn, member)]
            cohort.by_reason[member.reason].remove(id_)
            if not cohort.by_reason[member.reason]:
                del cohort.by_reason[member.reason]
            if not cohort.in_turn:
                del self._cohorts[member.likeness]
