"""Event logs, which can be far larger than memory."""

import json
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from engine.control.importing import history
from engine.control.importing.records import fields_of
from engine.control.importing.report import ImportReport
from engine.formations.emission import wire_name
from stores import events
from stores.database import Tx
from stores.errors import SettingsError
from stores.events import Event, Filing
from stores.formats import limits
from stores.record import Json
from stores.settings.document import validate
from stores.store import Store
from stores.text import storable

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


def event_from(entry: object, where: str, report: ImportReport | None = None) -> Event:
    """Under today's name for it. The id stays, since other events name it as their cause."""
    fields = fields_of(entry, where)
    usual: Json = {"recorded_at": fields.get("occurred_at"), "payload": {}}
    event = validate(Event, usual | fields, where)
    try:
        event.to_line().encode()
    except (ValueError, OverflowError) as error:
        raise SettingsError(f"{where}: {error}") from None
    if report:
        report.lose("events", *map(storable, fields.keys() - Event.model_fields.keys()))
    return event.but(event_type=wire_name(event.event_type, event.project))


def _batch_of(
    lines: Iterator[tuple[int, bytes]], name: str, report: ImportReport
) -> Iterator[Event]:
    size = 0
    for number, line in lines:
        with report.one_of("events"):
            if event := _parsed(line, f"{name}, line {number}", report):
                yield event
        if (size := size + len(line)) >= _BATCH_BYTES:
            return


def _parsed(line: bytes, where: str, report: ImportReport) -> Event | None:
    if limits.is_cut(line, limits.LINE):
        raise SettingsError(f"{where}: {limits.larger_than(limits.LINE)}")
    try:
        text = line.decode("utf-8-sig").strip()
        return event_from(limits.load_json(text), where, report) if text else None
    except json.JSONDecodeError as error:
        raise SettingsError(f"{where}: not JSON ({error.msg}, column {error.colno})") from None
    except (ValueError, OverflowError) as error:
        raise SettingsError(f"{where}: {error}") from None


def _add(tx: Tx, batch: Sequence[Event], report: ImportReport) -> None:
    for event in batch:
        filing = Filing(item_id=history.item_of(event))
        report.tallies["events"].count(events.add_earlier(tx, event, filing))
    history.extend(tx, batch)
