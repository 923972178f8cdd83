"""The queue, its pacing and the reconciler."""

import asyncio

from engine.control.activity import consequences, emit, feed
from engine.control.owner import required_text
from engine.control.work import follow_ups, item_controls, pacing, queue
from engine.control.work.submission import Scheduling
from foundry_tui.rpc.activity import source_from
from foundry_tui.rpc.calls import Call, Methods, Request, WorkFailed, as_text, one_of, reported_as
from stores import times
from stores.errors import InvalidInput, NotFound
from stores.record import Json
from stores.work.items import ItemFilter, Lane, Section, State, WorkItem

METHODS = Methods()


@METHODS.read("ListWorkItems")
async def list_items(call: Call, asked: Request) -> Json:
    has_source = asked.source_kind or asked.source_ref
    only = ItemFilter(
        project=asked.project or None,
        states=(one_of(State, asked.state, "a state"),) if asked.state else (),
        source=source_from(asked.source_kind, asked.source_ref) if has_source else None,
    )
    found = await queue.every_item(call.store, only)
    return await asyncio.to_thread(_listed, found)


def _listed(items: list[WorkItem]) -> Json:
    return {"items": [item.to_output() for item in sorted(items, key=_place)]}


def _place(item: WorkItem) -> tuple[int, float, str]:
    """The protocol's order, which knows nothing of an item that was moved up."""
    since = item.placed_at.timestamp()
    return list(Section).index(item.state.section), since if item.state.is_live else -since, item.id


@METHODS.read("GetWorkItem")
async def get_item(call: Call, asked: Request) -> Json:
    return {"item": (await queue.exactly(call.store, asked.id)).to_output()}


@METHODS.read("ListWorkItemEvents")
async def list_item_events(call: Call, asked: Request) -> Json:
    found = await queue.detail(call.store, (await queue.exactly(call.store, asked.id)).id)
    return {"events": found.to_output()["events"]}


@METHODS.control("HoldWorkItem")
async def hold(call: Call, asked: Request) -> Json:
    ids, origin = await _target(call, asked)
    return _changed(await item_controls.hold(call.store, ids, origin))


@METHODS.control("ReleaseWorkItem")
async def release(call: Call, asked: Request) -> Json:
    ids, origin = await _target(call, asked)
    return _changed(await item_controls.release(call.store, ids, origin))


@METHODS.control("CancelWorkItem")
async def cancel(call: Call, asked: Request) -> Json:
    ids, origin = await _target(call, asked)
    return _changed(await item_controls.cancel(call.store, ids, origin))


@METHODS.control("CloseWorkItem")
async def close(call: Call, asked: Request) -> Json:
    ids, origin = await _target(call, asked)
    return _changed(await item_controls.close(call.store, ids, asked.reason, origin))


@METHODS.control("ResumeWorkItem")
async def resume(call: Call, asked: Request) -> Json:
    ids, origin = await _target(call, asked)
    with reported_as(InvalidInput, NotFound):
        after = [(await queue.exactly(call.store, id_)).id for id_ in asked.depends_on]
    not_before = times.parse_moment(asked.not_before) if asked.not_before else None
    scheduling = Scheduling(tuple(after), not_before)
    return _changed(await follow_ups.resume(call.store, ids, origin=origin, scheduling=scheduling))


async def _target(call: Call, asked: Request) -> tuple[list[str], str]:
    required_text(asked.operator_origin, "operator_origin")
    return [(await queue.exactly(call.store, asked.id)).id], asked.operator_origin


def _changed(items: list[WorkItem]) -> Json:
    return {"item": items[0].to_output()}


@METHODS.control("ReconcileWork")
async def reconcile(call: Call, asked: Request) -> Json:
    root = await emit.reconcile(call.store)
    async for _ in call.pulse.changes():
        if await consequences.has_ended(call.store, root.id):
            break
    report = await feed.result_of(call.store, root.id, "work_reconcile_completed")
    if report is None or not report.payload["success"]:
        cause = "; ".join(report.payload["errors"]) if report else f"see the trace of {root.id}"
        raise WorkFailed(f"Reconciling failed: {cause}")
    return report.payload | {"completion_json": as_text(report.payload)}


@METHODS.read("GetPacing")
async def get_pacing(call: Call, asked: Request) -> Json:
    return {"pacing": (await pacing.show(call.store)).to_output()}


@METHODS.control("PausePacing")
async def pause_pacing(call: Call, asked: Request) -> Json:
    await pacing.pause(call.store, _lanes(asked), asked.operator_origin)
    return await get_pacing(call, asked)


@METHODS.control("ResumePacing")
async def resume_pacing(call: Call, asked: Request) -> Json:
    await pacing.resume(call.store, _lanes(asked), asked.operator_origin)
    return await get_pacing(call, asked)


def _lanes(asked: Request) -> list[Lane]:
    return [one_of(Lane, name, "a lane") for name in asked.lanes] or list(Lane)
