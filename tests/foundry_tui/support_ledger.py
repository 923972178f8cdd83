"""Writing history straight into a home, for tests of how it is shown."""

import json
from datetime import timedelta

from stores import events, times
from stores.dispatch import chains, steps
from stores.dispatch.chains import Chain
from stores.dispatch.steps import Step, StepState
from stores.events import Envelope, Filing
from stores.text import digest
from stores.work import items, sessions
from stores.work.items import Disposition, Kind, Lane, Section, State, WorkItem
from stores.work.sessions import AgentSession


def work_item(objective, state, *, project="app", minutes_ago=0, reason="ready", **outcome):
    moment, name = times.now() - timedelta(minutes=minutes_ago), digest(objective)
    ran = state.section is not Section.QUEUED
    return WorkItem(
        id=f"wi_{name}{name[:8]}",
        project=project,
        objective=objective,
        kind=Kind.TASK,
        lane=Lane.INTERACTIVE,
        origin="foundry task (host workshop)",
        submitted_at=moment,
        started_at=moment if ran else None,
        settled_at=None if state.is_live else moment,
        state=state,
        reason=reason,
        trace_id=name * 2,
        root_event_id="",
        disposition=Disposition(**outcome) if outcome else None,
        execution_completed=not state.is_live,
    )


def file(tx, item, *ran):
    """Save an item with its root event and its steps: (block, state, seconds, summary, emits)."""
    envelope = Envelope(project=item.project, trace_id=item.trace_id, span_id=item.id[-16:])
    asked = {"prompt": item.objective, "workflow": "task"}
    root = events.append(tx, "execution_requested", asked, envelope, Filing(item_id=item.id))
    items.save(tx, item := item.but(root_event_id=root.id))
    if not (clock := item.started_at):
        return item
    for block, state, seconds, summary, emits in ran:
        steps.add(tx, root.id, root.id, block, digest(item.id + block))
        began, clock = clock, clock + timedelta(seconds=seconds)
        step: Step = steps.next_in(tx, root.id).but(state=state, summary=summary, started_at=began)
        steps.save(tx, step.but(finished_at=None if state is StepState.RUNNING else clock))
        for event_type, payload in emits.items():
            events.append(tx, event_type, payload, envelope, Filing(root.id, item.id, step.id))
    chain = Chain(
        id=root.id,
        event_type=root.event_type,
        project=item.project,
        trace_id=item.trace_id,
        item_id=item.id,
        started_at=item.started_at,
        finished_at=None if item.state.is_live else clock,
        success=None if item.state.is_live else item.state is State.LANDED,
    )
    chains.save(tx, chain)
    return item


async def add(store, *wanted):
    return await store.db.transaction(lambda tx: [file(tx, item) for item in wanted])


async def change(store, item, **changes):
    await store.db.transaction(lambda tx: items.save(tx, item.but(**changes)))


async def add_session(store, item, lines, stage="execution", **fields):
    """Returns the path of its transcript, which is in claude's format."""
    name = digest(item.id + stage)
    path = store.home.root / f"{name}.jsonl"
    path.write_text("".join(lines))
    session = AgentSession(
        **{"started_at": item.started_at, "provider": "claude", "stream": "claude"} | fields,
        id=name,
        item_id=item.id,
        project=item.project,
        stage=stage,
        transcript=path,
    )
    await store.db.transaction(lambda tx: sessions.save(tx, session))
    return path


def _line(speaker, **block):
    return json.dumps({"type": speaker, "message": {"content": [block]}}) + "\n"


def says(text):
    return _line("assistant", type="text", text=text)


def uses(tool, output, is_error=False, **arguments):
    call = _line("assistant", type="tool_use", id="1", name=tool, input=arguments)
    return call + _line(
        "user", type="tool_result", tool_use_id="1", content=output, is_error=is_error
    )
