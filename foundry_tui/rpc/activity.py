"""Emitting and following events, and reading what ran."""

from collections.abc import AsyncGenerator
from datetime import date, datetime
from itertools import groupby

from engine.control.activity import consequences, emit, feed, traces
from engine.control.activity.consequences import Consequences
from engine.control.activity.emit import Placement
from engine.control.activity.traces import BlockSpan
from foundry_tui.rpc.calls import Call, Methods, Request, as_text, one_of, reported_as
from stores import times
from stores.dispatch.steps import Step, StepState
from stores.errors import InvalidInput, SettingsError
from stores.events import Event, Throttle
from stores.record import Json
from stores.work.source import Source, SourceKind

METHODS = Methods()

# The Rust CLI has sent both 1 and 2 for a dry run. Any other number must not become a real one.
_THROTTLES = {0: Throttle.FULL, 1: Throttle.DRY_RUN, 2: Throttle.DRY_RUN}
_BLOCK_STATES = {
    StepState.PENDING: "pending",
    StepState.RUNNING: "running",
    StepState.WAITING: "running",
    StepState.OK: "completed",
    StepState.FAILED: "failed",
    StepState.STOOD_DOWN: "skipped",
}
_HELD_FOR_A_WATCHER = 50
_MOST_DAYS = 36_500


@METHODS.control("Emit")
async def emit_event(call: Call, asked: Request) -> Json:
    if asked.throttle not in _THROTTLES:
        raise InvalidInput(f"{asked.throttle} is not a throttle. Use 0, or 2 for a dry run.")
    # The Rust daemon takes `null`, which is how a client's JSON library writes "no payload".
    text = "{}" if asked.payload_json.strip() in ("", "null") else asked.payload_json
    with reported_as(InvalidInput, SettingsError):
        payload = emit.parse_payload(text, "payload_json")
    source = None
    if asked.HasField("source"):
        cycle = asked.source.cycle if asked.source.HasField("cycle") else None
        source = source_from(asked.source.kind, asked.source.ref).but(cycle=cycle)
    event = await emit.emit(
        call.store,
        asked.event_type,
        asked.project,
        payload,
        _THROTTLES[asked.throttle],
        source,
        Placement(asked.trace_id, asked.span_id, asked.parent_span_id),
    )
    return {"event_id": event.id}


def source_from(kind: str, ref: str) -> Source:
    known = one_of(SourceKind, kind, "a kind of source")
    if not ref.strip():
        raise InvalidInput(f"A source of the kind '{kind}' needs its ref.")
    return Source(kind=known, ref=ref)


async def watch(call: Call, asked: Request, after_seq: int) -> AsyncGenerator[Json, None]:
    """Each client has its own place in the event log, so a slow one only falls behind."""
    async for _ in call.pulse.changes():
        while batch := await feed.events_after(call.store, after_seq, _HELD_FOR_A_WATCHER):
            after_seq = batch[-1].seq
            for _seq, event, _filing in batch:
                if asked.project in ("", event.project):
                    yield _event(event) | {"payload_json": as_text(event.payload)}


@METHODS.read("Status")
async def status(call: Call, asked: Request) -> Json:
    workflows = [
        {
            "workflow_id": each.event_id,
            "workflow_type": each.event_type,
            "project": each.project,
            "state": "running",
            "started_at": _time(each.started_at),
            "trace_id": each.trace_id,
            "task_blocks": [
                *map(_progress, await consequences.steps_of(call.store, each.event_id))
            ],
        }
        for each in await traces.active(call.store)
        if asked.workflow_id in ("", each.event_id)
    ]
    return {"workflows": workflows}


@METHODS.read("History")
async def history(call: Call, asked: Request) -> Json:
    day = _day(asked.date) if asked.date else None
    days = min(max(asked.recent_days, 1), _MOST_DAYS)
    ran = await traces.history(call.store, day, asked.project or None, days=days)
    ended = (each for each in ran if each.status != "running")
    by_day = {
        str(on): [
            each.to_output()
            | {"success": each.status == "ok", "total_duration_ms": max(each.duration_ms, 0)}
            for each in group
        ]
        for on, group in groupby(ended, lambda each: each.started_at.astimezone().date())
    }
    listed = by_day or ({str(day): []} if day else {})
    return {"days": [{"date": on, "traces": found} for on, found in listed.items()]}


@METHODS.read("Trace")
async def trace(call: Call, asked: Request) -> Json:
    return _found(await consequences.once_ended(call.store, asked.event_id))


@METHODS.read("Span")
async def span(call: Call, asked: Request) -> Json:
    return _found(await consequences.in_span(call.store, asked.span_id))


def _day(text: str) -> date:
    try:
        day = date.fromisoformat(text)
    except ValueError:
        day = date.min
    if not 1970 <= day.year < 9999:
        raise InvalidInput(f"'{text}' is not a day. Write YYYY-MM-DD.")
    return day


def _found(found: Consequences | None) -> Json:
    if found is None:
        return {}
    return {
        "found": True,
        "trace_id": found.trace_id,
        "events": [*map(_event, found.events)],
        "block_executions": [*map(_block, found.blocks)],
        "total_duration_ms": _milliseconds(found.duration.total_seconds()),
    }


def _event(event: Event) -> Json:
    return {
        "event_id": event.id,
        "event_type": event.event_type,
        "project": event.project,
        "occurred_at": _time(event.occurred_at),
        "throttle": f"THROTTLE_{event.throttle.name}",
        "trace_id": event.trace_id,
        "span_id": event.span_id,
        "parent_span_id": event.parent_span_id,
    }


def _block(block: BlockSpan) -> Json:
    step = block.step
    return {
        "block_name": step.block,
        "trigger_event_id": block.trigger.id,
        "success": step.state is not StepState.FAILED,
        "summary": step.summary,
        "emitted_event_ids": [event.id for event in block.emitted],
        "duration_ms": _milliseconds(block.duration.total_seconds()),
        "raw_output": step.output,
        "trigger_payload_json": as_text(block.trigger.payload),
        "emitted_payload_jsons": [as_text(event.payload) for event in block.emitted],
        "span_id": step.span_id,
        "parent_span_id": block.trigger.span_id,
    }


def _progress(step: Step) -> Json:
    return {
        "name": step.block,
        "state": _BLOCK_STATES[step.state],
        "started_at": _time(step.started_at),
        "completed_at": _time(step.finished_at),
    }


def _time(moment: datetime | None) -> str:
    return times.rfc3339(moment) if moment else ""


def _milliseconds(seconds: float) -> int:
    """Unsigned, though a clock can be put back."""
    return max(round(seconds * 1000), 0)
