"""A loop's events, and the item that puts it under Needs you for as long as it is stuck."""

from functools import partial
from pathlib import Path

from engine.control.loops.loop import (
    LATER_EVENTS,
    STUCK_AFTER,
    Loop,
    LoopStarted,
    LoopStatus,
    LoopStuck,
)
from engine.core.recording import consequence_of, record
from engine.work import admission, lifecycle, transitions
from engine.work.admission import Ticket
from engine.work.conditions import Conditions
from stores import events, times
from stores.database import Tx
from stores.events import Event, Filing, Payload
from stores.text import one_line
from stores.work import items
from stores.work.items import Kind, Section, WorkItem


def latest_in(tx: Tx, folder: Path) -> Loop | None:
    roots = events.newest_first(tx, LoopStarted.EVENT, 1, folder=str(folder))
    return loop_of(tx, roots[0]) if roots else None


def reread(tx: Tx, loop: Loop) -> Loop:
    return loop_of(tx, events.get(tx, loop.id))


def loop_of(tx: Tx, root: Event) -> Loop:
    loop = Loop(
        id=root.id,
        project=root.project,
        terms=LoopStarted.model_validate(root.payload),
        started_at=root.occurred_at,
        baseline={},
    )
    for _, event, _ in events.in_chain(tx, root.id, LATER_EVENTS):
        payload = LATER_EVENTS[event.event_type].model_validate(event.payload)
        loop = loop.after(payload, event.occurred_at)
    return loop


def add(tx: Tx, before: Loop, payload: Payload, conditions: Conditions) -> Loop:
    after = before.after(payload, _record(tx, before, payload).occurred_at)
    if after.status is LoopStatus.STUCK and before.status is not LoopStatus.STUCK:
        _ask_for_help(tx, after, conditions)
    elif before.status is LoopStatus.STUCK and after.status is not LoopStatus.STUCK:
        reason = "the loop is moving again" if after.is_open else f"the loop is {after.status}"
        lifecycle.withdraw(tx, _requests_for_help(tx, after), reason)
    return after


def _record(tx: Tx, loop: Loop, payload: Payload) -> Event:
    envelope = consequence_of(events.get(tx, loop.id), loop.id)
    return record(tx, payload, envelope, Filing(loop.id))


def _ask_for_help(tx: Tx, loop: Loop, conditions: Conditions) -> None:
    summary = loop.history[-1].summary
    reason = one_line(
        f"Loop stuck: {STUCK_AFTER} iterations changed nothing in {loop.terms.folder}."
        + (f" The last said: {summary}" if summary else "")
    )
    ticket = Ticket(Kind.LOOP, loop.terms.prompt, "foundry loop iterate")
    item = admission.admit(tx, _record(tx, loop, LoopStuck(reason=reason)), ticket, conditions)
    lifecycle.change(tx, item.id, partial(transitions.flag, reason=reason, now=times.now()))


def _requests_for_help(tx: Tx, loop: Loop) -> list[WorkItem]:
    roots = events.in_chain(tx, loop.id, [LoopStuck.EVENT])
    found = (items.with_root(tx, root.event.id) for root in roots)
    return [item for item in found if item and item.state.section is Section.OPEN]
