"""Each project's merge queue, as the screen and the command line show it."""

from collections.abc import Iterable
from typing import Annotated

from engine.change.landing.queue_rules import Place, places
from stores import events
from stores.database import Tx
from stores.record import Omitted, Record
from stores.text import one_line
from stores.work import items
from stores.work.items import State, WorkItem
from stores.work.merge_queue import EntryState, MergeQueueJoined, MergeQueueLeft

_MOST_NAMED = 3
_LONGEST_NAME = 32
_MOST_FALLEN = 5


class Named(Record):
    id: str
    objective: str

    @property
    def name(self) -> str:
        return one_line(self.objective, _LONGEST_NAME)


class QueuedChange(Named):
    position: int
    """The next to land is 1."""
    state: EntryState
    gated_on: tuple[Named, ...]
    """The changes that it is tried on, besides trunk. Those that have failed are passed over."""
    fault: str | None = None

    @property
    def base(self) -> str:
        if len(self.gated_on) > _MOST_NAMED:
            return f"trunk + {len(self.gated_on)} changes, up to {self.gated_on[-1].name}"
        return " + ".join(["trunk", *(it.name for it in self.gated_on)])

    @property
    def progress(self) -> str:
        """Such as `gating on trunk + Add --quiet`."""
        if self.state is EntryState.WAITING:
            return "waiting for the changes ahead" if self.gated_on else "waiting"
        return f"{self.state} on {self.base}" + (f": {self.fault}" if self.fault else "")

    def summary(self, activity: str) -> str:
        """`activity` is its step's, which tells of the gate that is running."""
        gate = f" ({activity})" if self.state is EntryState.GATING else ""
        return f"merge queue #{self.position}, {self.progress}{gate}"


class FallenChange(Named):
    state: State
    """`running` while it is being repaired."""
    reason: str


class MergeQueue(Record):
    project: str
    entries: tuple[QueuedChange, ...]
    fell_out: Annotated[tuple[FallenChange, ...], Omitted] = ()
    """The latest to leave without landing, since the oldest of the entries was submitted."""

    def entry(self, item_id: str) -> QueuedChange | None:
        return next((it for it in self.entries if it.id == item_id), None)

    def concerns(self, item: WorkItem) -> bool:
        may_join = item.project == self.project and item.state is State.RUNNING
        return may_join or any(it.id == item.id for it in self.fell_out)


def merge_queues(tx: Tx) -> list[MergeQueue]:
    """Those that are not empty, by project."""
    members = [it for it in items.occupying(tx) if it.merge_queue]
    found = (
        _queue_of(tx, project, {it.id: it for it in members if it.project == project})
        for project in sorted({it.project for it in members})
    )
    return [it for it in found if it.entries]


def entry_in(queues: Iterable[MergeQueue], item_id: str) -> QueuedChange | None:
    return next(filter(None, (queue.entry(item_id) for queue in queues)), None)


def _queue_of(tx: Tx, project: str, members: dict[str, WorkItem]) -> MergeQueue:
    stored = {id_: it.merge_queue for id_, it in members.items() if it.merge_queue}

    def shown(id_: str, place: Place) -> QueuedChange:
        # What it found out on a parent that has since gone says nothing any more.
        entry = stored[id_]
        return QueuedChange(
            id=id_,
            objective=members[id_].objective,
            position=place.position + 1,
            state=entry.state if place.stands else EntryState.WAITING,
            gated_on=tuple(Named(id=it, objective=members[it].objective) for it in place.ahead),
            fault=entry.fault if place.stands else None,
        )

    entries = tuple(shown(*it) for it in places(stored).items())
    fell_out = _fell_out(tx, project, [members[it.id] for it in entries]) if entries else []
    return MergeQueue(project=project, entries=entries, fell_out=tuple(fell_out))


def _fell_out(tx: Tx, project: str, in_line: list[WorkItem]) -> list[FallenChange]:
    """One that is stopped records no leaving, so it is known by having joined."""
    since = events.seq_of(tx, min(in_line, key=lambda it: it.submitted_at).root_event_id) or 0
    moves = events.of_types_after(tx, [MergeQueueJoined.EVENT, MergeQueueLeft.EVENT], since)
    last = {it.filing.item_id: it.event for it in moves if it.event.project == project}
    for item in in_line:
        last.pop(item.id, None)
    fallen = []
    for item_id, move in sorted(last.items(), key=lambda it: it[1].occurred_at):
        if item_id and not move.payload.get("success"):
            item = items.get(tx, item_id)
            if item.state is not State.LANDED and not item.followed_by:
                reason = move.payload.get("reason", item.reason)
                fallen.append(
                    FallenChange(
                        id=item.id, objective=item.objective, state=item.state, reason=reason
                    )
                )
    return fallen[-_MOST_FALLEN:]
