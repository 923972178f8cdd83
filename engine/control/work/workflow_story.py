"""A workflow run's story, told from its events: each node in order, through every item."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import Annotated, Literal, TypeAlias

from engine.formations.workflows.continuation import latest_run
from engine.formations.workflows.payloads import (
    NodeCompleted,
    NodeReached,
    Resumption,
    WorkflowHalted,
    WorkflowRequested,
)
from stores import events
from stores.database import Tx
from stores.record import Json, Omitted, Record, Timestamp
from stores.store import Store
from stores.work import items, sessions, workflow_checkpoints
from stores.work.items import State, WorkItem
from stores.work.sessions import AgentSession
from stores.work.workflow_runs import Mark, WorkflowRun

_TOLD_BY = [kind.EVENT for kind in (NodeReached, NodeCompleted, WorkflowHalted)]
Beginning: TypeAlias = Literal["started", "answered", "resumed", "rewound", "forked"]


class Stop(Record):
    """One arrival at a node."""

    node: str
    type: str
    at: Timestamp
    seconds: float | None = None
    ok: bool | None = None
    """None if it has not ended, or gives its output later."""
    summary: str = ""
    usd: float = 0
    tokens: int = 0
    branches: Annotated[tuple[NodeCompleted, ...], Omitted] = ()
    undone: Annotated[bool, Omitted] = False
    """By a rewind."""


class Leg(Record):
    """The part of a run that one item carried."""

    item_id: str
    began: Beginning
    at: Timestamp
    back_to: Mark | None = None
    note: str | None = None
    """The owner's answer or note."""
    stops: tuple[Stop, ...]
    usd_after: float = 0
    """On the review and any repairs."""
    state: State
    reason: str


class Story(Record):
    run: WorkflowRun
    legs: tuple[Leg, ...]
    lead: WorkItem
    """Where the work stands now, which may be in a task that followed the run up."""

    def to_output(self) -> Json:
        lead = self.lead.to_output()
        return {
            **{key: lead.get(key) for key in ("id", "project", "objective", "state", "reason")},
            "landed_commit": lead.get("landed_commit"),
            "workflow": self.run.to_output(),
            "items": [leg.to_output() for leg in self.legs],
        }


async def story(store: Store, item_id: str) -> Story:
    return await store.db.read(partial(_story, item_id=item_id))


def _story(tx: Tx, item_id: str) -> Story:
    run = latest_run(tx, item_id)
    past = set(workflow_checkpoints.past_of(tx, run))
    legs = [_leg(tx, items.get(tx, id_), past) for id_ in run.item_ids]
    return Story(run=run, legs=tuple(legs), lead=items.lead_of(items.in_piece(tx, run.item_id)))


def _leg(tx: Tx, item: WorkItem, past: Collection[Mark]) -> Leg:
    resumes = WorkflowRequested.model_validate(events.get(tx, item.root_event_id).payload).resumes
    stops, unclaimed = list[Stop](), sessions.of_item(tx, item.id)
    for _, event, _ in events.of_item(tx, item.id, _TOLD_BY):
        if event.event_type == NodeReached.EVENT:
            reached = NodeReached.model_validate(event.payload)
            undone = reached.checkpoint is not None and reached.checkpoint not in past
            stops.append(
                Stop(node=reached.node, type=reached.type, at=event.occurred_at, undone=undone)
            )
        elif stops and stops[-1].seconds is None:
            stop = stops[-1]
            if event.event_type == WorkflowHalted.EVENT:
                halted = WorkflowHalted.model_validate(event.payload)
                ok = None if halted.kind == "question" else False
                summary = halted.reason.removeprefix(f"{stop.node}: ")
            elif (done := NodeCompleted.model_validate(event.payload)).node == stop.node:
                ok, summary = done.success, done.summary
            else:
                stops[-1] = stop.but(branches=(*stop.branches, done))
                continue
            its = [it for it in unclaimed if it.started_at <= event.occurred_at]
            unclaimed, took = unclaimed[len(its) :], event.occurred_at - stop.at
            stops[-1] = _charged(stop, its).but(
                ok=ok, summary=summary, seconds=round(took.total_seconds(), 3)
            )
    if stops and stops[-1].seconds is None:  # It is still running, or was stopped.
        stops[-1], unclaimed = _charged(stops[-1], unclaimed), []
    return Leg(
        item_id=item.id,
        began=_how_it_began(resumes),
        at=item.started_at or item.submitted_at,
        back_to=resumes and resumes.back_to,
        note=item.note,
        stops=tuple(stops),
        usd_after=_usd(unclaimed),
        state=item.state,
        reason=item.reason,
    )


def _how_it_began(resumes: Resumption | None) -> Beginning:
    if resumes is None:
        return "started"
    if resumes.back_to:
        return "forked" if resumes.fork else "rewound"
    return "resumed" if resumes.answer is None else "answered"


def _charged(stop: Stop, ran: Sequence[AgentSession]) -> Stop:
    return stop.but(usd=_usd(ran), tokens=sum(it.usage.total_tokens for it in ran if it.usage))


def _usd(ran: Sequence[AgentSession]) -> float:
    return round(sum(it.cost.usd or 0 for it in ran if it.cost), 9)
