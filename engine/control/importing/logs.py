"""Event logs, which can be far larger than memory, and the history that they tell."""

import json
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from engine.control.importing.records import fields_of
from engine.control.importing.report import ImportReport
from engine.formations.emission import wire_name
from stores import events
from stores.database import Tx
from stores.dispatch import chains, steps
from stores.dispatch.chains import Chain
from stores.errors import SettingsError
from stores.events import Event, Filing
from stores.formats import limits
from stores.record import Json
from stores.settings.document import validate
from stores.store import Store
from stores.work import items
from stores.work.items import LIFECYCLE_EVENTS, State

_BATCH_BYTES = 1 << 20


async def import_log(
    store: Store, path: Path, report: ImportReport, advance: Callable[[int], None]
) -> None:
    """`advance` hears how many more bytes have been read."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise SettingsError(f"{path}: {error.strerror}") from None
    with file:
        lines, done = enumerate(limits.lines(file, limits.LINE), start=1), 0
        while True:
            batch = list(_batch_of(lines, f"events/{path.name}", report))
            await store.db.transaction(partial(_add, batch=batch, report=report))
            if file.tell() == done:
                return
            advance(file.tell() - done)
            done = file.tell()


def event_from(entry: object, where: str) -> Event:
    """Under today's name for it. The id stays, since other events name it as their cause."""
    fields = fields_of(entry, where)
    usual: Json = {"recorded_at": fields.get("occurred_at"), "payload": {}}
    event = validate(Event, usual | fields, where)
    return event.but(event_type=wire_name(event.event_type, event.project))


def _batch_of(
    lines: Iterator[tuple[int, bytes]], name: str, report: ImportReport
) -> Iterator[Event]:
    size = 0
    for number, line in lines:
        with report.one_of("events"):
            if event := _parsed(line, f"{name}, line {number}"):
                yield event
        if (size := size + len(line)) >= _BATCH_BYTES:
            return


def _parsed(line: bytes, where: str) -> Event | None:
    if limits.is_cut(line, limits.LINE):
        raise SettingsError(f"{where}: {limits.larger_than(limits.LINE)}")
    try:
        text = line.decode("utf-8-sig").strip()
        if not text:
            return None
        event = event_from(limits.load_json(text), where)
        event.to_line().encode()
    except json.JSONDecodeError as error:
        raise SettingsError(f"{where}: not JSON ({error.msg}, column {error.colno})") from None
    except (ValueError, OverflowError) as error:
        raise SettingsError(f"{where}: {error}") from None
    return event


def _add(tx: Tx, batch: Sequence[Event], report: ImportReport) -> None:
    by_trace: dict[str, list[Event]] = {}
    for event in batch:
        filing = Filing(item_id=_item_of(event.event_type, event.payload))
        report.tallies["events"].count(events.add_earlier(tx, event, filing))
        if event.trace_id:
            by_trace.setdefault(event.trace_id, []).append(event)
    for trace_id, happened in by_trace.items():
        _extend_history(tx, trace_id, happened)


def _item_of(event_type: str, payload: Json) -> str | None:
    """Only these are filed under their item: blocks would take any other for one of their own."""
    whole = all(isinstance(payload.get(key), str) for key in ("item_id", "state", "reason"))
    return payload["item_id"] if whole and event_type in LIFECYCLE_EVENTS else None


def _extend_history(tx: Tx, trace_id: str, happened: Sequence[Event]) -> None:
    """Each old trace is one finished chain, so that `history` lists it."""
    first, known = happened[0], chains.in_trace(tx, trace_id)
    ran_here = (it.finished_at is None or steps.started_in(tx, it.id) for it in known)
    if events.is_own(tx, first.id) or any(ran_here):
        return
    item = items.with_root(tx, known[0].id if known else first.id)
    if item and item.started_at is None:
        return
    chain = known[0] if known else _chain_from(first, trace_id, item.id if item else None)
    said = [it.payload["success"] for it in happened if isinstance(it.payload.get("success"), bool)]
    success = item.state is State.LANDED if item else [chain.success, *said][-1]
    ended = max(chain.finished_at or chain.started_at, *(it.occurred_at for it in happened))
    chains.save(tx, chain.but(finished_at=ended, success=success))


def _chain_from(root: Event, trace_id: str, item_id: str | None) -> Chain:
    return Chain(
        id=root.id,
        event_type=root.event_type,
        project=root.project,
        trace_id=trace_id,
        item_id=item_id,
        started_at=root.occurred_at,
        success=True,
    )
