"""`wait` nodes: for an event, for the answers to agents' questions, or only for time to pass.

The step waits with its item set aside, so the repository is free for whatever it is waiting on.
`WaitHook` wakes it at each event of the right type, and it looks then whether that one matches.
"""

from datetime import timedelta
from functools import partial

from engine.change.guards.hazards import watch_of
from engine.core import Wait, Waiting
from engine.formations.workflows.language import definition
from engine.formations.workflows.language.event_filter import EventFilter, facts_of, matches
from engine.formations.workflows.language.templates import fill, render
from engine.formations.workflows.nodes.visit import NodeResult, Visit
from engine.formations.workflows.payloads import NodeReached
from engine.gateways.crash_points import crash_point
from engine.work import lifecycle, parking, transitions
from stores import events, times
from stores.database import Tx
from stores.events import Payload
from stores.record import Json
from stores.work import items, messages, workflow_runs
from stores.work.workflow_runs import Awaited, WorkflowRun


class StillWaiting(Waiting):
    """As opposed to being held up by a provider or a cap."""


async def run_wait_node(visit: Visit, node: definition.Wait) -> NodeResult:
    step, wanted = visit.step, node.wanted
    if wanted:
        project = render(wanted.project, visit.scope).strip()
        wanted = wanted.but(project=project, where=fill(wanted.where, visit.scope))
    await step.observe(partial(_begin, visit=visit, timeout=node.timeout, wanted=wanted))
    awaited = (await step.read(partial(workflow_runs.get, item_id=step.item.id))).waits[_key(visit)]
    assert awaited.until is not None
    is_over = awaited.until <= times.now()  # Before looking, so that nothing falls in between.
    output: Json = {"ok": True, "event": None, "answers": []}
    if wanted:
        of_type = partial(events.of_types_after, types=[wanted.event_type], seq=awaited.seen)
        for seq, event, _ in await step.read(of_type):
            in_time = event.occurred_at <= awaited.until
            if in_time and matches(wanted, event, step.item.project, visit.scope):
                return NodeResult(output | {"event": facts_of(event)}, f"{wanted.event} came")
            awaited = awaited.but(seen=seq)
        await step.observe(partial(_note, visit=visit, awaited=awaited))
        if is_over:
            return NodeResult(output | {"ok": False}, f"no {wanted.event} came in time")
        reason = f"waiting for {wanted.event}"
    elif node.answers:
        item, said = await step.read(
            lambda tx: (items.get(tx, step.item.id), messages.binding(tx, step.item.id))
        )
        output["answers"] = [
            {"question": it.answers, "answer": it.text} for it in said if it.answers
        ]
        if not item.questions:
            return NodeResult(output, "no question is open")
        if is_over:  # Left open, they would hold the change back for ever.
            drop = partial(
                lifecycle.change, item_id=item.id, transition=lambda it: it.but(questions=())
            )
            return NodeResult(output | {"ok": False}, "no answer came in time", changes=[drop])
        reason = transitions.ASKING
    elif is_over:
        return NodeResult(output, "the time has passed")
    else:
        reason = "waiting for time to pass"
    crash_point("wait: looked")
    aside = partial(_step_aside, item_id=step.item.id, for_answers=node.answers)
    raise StillWaiting(Wait(reason, awaited.until, [aside]))


async def stop_watching(visit: Visit) -> None:
    """It may wait for days, in which any change to the repository is the owner's."""
    watch = watch_of(visit.space)
    await watch.check()
    watch.end()


def _key(visit: Visit) -> str:
    return visit.name + visit.label


def _begin(tx: Tx, visit: Visit, timeout: int, wanted: EventFilter | None) -> list[Payload]:
    known = workflow_runs.get(tx, visit.run.item_id).waits.get(_key(visit))
    seen = known.seen if known else _looks_from(tx, visit)
    until = (known and known.until) or times.now() + timedelta(seconds=timeout)
    event_type = wanted.event_type if wanted else None
    return _note(tx, visit, Awaited(event_type=event_type, seen=seen, until=until))


def _looks_from(tx: Tx, visit: Visit) -> int:
    """From the last event that it took, or else from the node before, which may have caused one."""
    if taken := visit.run.frame.outputs.get(visit.name, {}).get("event"):
        return events.seq_of(tx, taken["id"]) or 0
    item = visit.step.item
    reached = [it.seq for it in events.of_item(tx, item.id, [NodeReached.EVENT])]
    return reached[-2] if reached[1:] else events.seq_of(tx, item.root_event_id) or 0


def _note(tx: Tx, visit: Visit, awaited: Awaited) -> list[Payload]:
    run = workflow_runs.get(tx, visit.run.item_id)
    workflow_runs.save(tx, run.but(waits=run.waits | {_key(visit): awaited}))
    return []


def forget_wait(run: WorkflowRun, visit: Visit) -> WorkflowRun:
    return run.but(waits={key: it for key, it in run.waits.items() if key != _key(visit)})


def _step_aside(tx: Tx, item_id: str, for_answers: bool) -> None:
    item = lifecycle.change(tx, item_id, transitions.step_aside)
    if for_answers and not item.questions:  # The answer came before there was a wait for it to end.
        parking.look_again_at(tx, item)
