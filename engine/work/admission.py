"""Recording a root event as a queued work item."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from engine.work import lifecycle
from engine.work.conditions import Conditions
from engine.work.hooks import WorkHooks
from engine.work.scheduler import wait_reason
from engine.work.transitions import READY
from stores import times
from stores.database import Tx
from stores.events import Event
from stores.work import items
from stores.work.items import Kind, Lane, OperatorAction, State, WorkItem


@dataclass(frozen=True)
class Ticket:
    """What the ledger needs to know about a piece of work, beyond its root event."""

    kind: Kind
    objective: str
    origin: str | None = None
    agent: str | None = None
    campaign: str | None = None
    depends_on: tuple[str, ...] = ()
    not_before: datetime | None = None
    continues: tuple[str, ...] = ()
    resumes: str | None = None
    reverts: str | None = None
    operator_action: OperatorAction | None = None
    reserved_projects: tuple[str, ...] = ()
    reservation_if_free: bool = False
    routine: bool = False
    lane: Lane | None = None
    """Instead of the one that its source implies."""
    note: str | None = None
    taken_up: bool = False
    builds_on: str | None = None
    run_on: str | None = None
    best_of: int | None = None
    candidate_of: str | None = None
    candidate: int | None = None


@dataclass(frozen=True)
class WorkRoot:
    """An event type that is queued instead of being run at once."""

    ticket: Callable[[Event], Ticket]
    independent: bool = False
    """Emitted from within another item it is still queued, and does not run in that one's slot."""


def admit(
    tx: Tx, root: Event, ticket: Ticket, conditions: Conditions, hooks: WorkHooks = ()
) -> WorkItem:
    """A formation that queues work of its own passes only the hooks that concern it."""
    item = WorkItem(
        id="wi_" + secrets.token_hex(12),
        project=root.project,
        source=root.source,
        submitted_at=times.now(),
        state=State.QUEUED,
        reason=READY,
        trace_id=root.trace_id,
        root_event_id=root.id,
        **vars(ticket)
        | {"origin": ticket.origin or root.event_type, "lane": ticket.lane or Lane.of(root.source)},
    )
    if item.follows and not item.run_on:
        item = item.but(run_on=items.get(tx, item.follows).run_on)
    for hook in hooks:
        item = hook.admitting(tx, item)
    return lifecycle.submit(tx, item.but(reason=wait_reason(tx, item, conditions)))
