"""Work items. None comes in running or ready to run."""

import hashlib
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from engine.control.importing.files import NO_COPIES, Copies
from engine.control.importing.logs import event_from
from engine.control.importing.records import fields_of, keys_lost, placed
from engine.control.importing.report import ImportReport
from engine.formations.catalog import is_work_root, ticket_of
from engine.formations.tasks.payloads import TASK_KINDS, ExecutionRequested
from stores import events
from stores.database import Tx
from stores.errors import SettingsError
from stores.events import Event, Filing
from stores.record import Json
from stores.settings.document import validate
from stores.store import Store
from stores.text import counted, storable
from stores.work import items
from stores.work.items import Kind, Section, State, WorkItem
from stores.work.source import SourceKind

WAS_RUNNING = "it was running when its home was imported"
WAS_WAITING = "held since its home was imported"
NO_REQUEST = "it was waiting when its home was imported, and its request cannot be run here"
_BATCH = 500


async def import_items(
    store: Store, path: Path, entries: list[Any], report: ImportReport, copies: Copies = NO_COPIES
) -> None:
    rows, cut_short = list(placed(path, "items", entries)), list[WorkItem]()

    def add(tx: Tx, start: int) -> None:
        for where, entry in rows[start : start + _BATCH]:
            with report.one_of("work_items") as tally:
                item = _add(tx, fields_of(entry, where), where, copies, report)
                tally.count(item is not None)
                if item and item.reason in (WAS_RUNNING, WAS_WAITING, NO_REQUEST):
                    cut_short.append(item)

    for start in range(0, len(rows), _BATCH):
        await store.db.transaction(partial(add, start=start))
    if failed := sum(item.state is State.FAILED for item in cut_short):
        report.notes.append(
            f"{counted(failed, 'unfinished item')} failed: see `foundry queue open`."
        )
    if held := len(cut_short) - failed:
        report.notes.append(f"{counted(held, 'item')} held: `foundry queue release ID` starts one.")


def _add(tx: Tx, fields: Json, where: str, copies: Copies, report: ImportReport) -> WorkItem | None:
    """None if it is here already."""
    kind = Kind.TASK if fields.get("kind") == "follow_up" else fields.get("kind")
    if isinstance(fields.get("id"), str) and items.find(tx, storable(fields["id"])):
        return None
    fields = copies.with_bundles(fields, report)
    item = validate(WorkItem, fields | {"kind": kind, "root_event_id": ""}, where)
    report.lose("work_items", *keys_lost(fields, item) - {"pending_root", "started_root"})
    if item.follow_up and isinstance(landed := item.follow_up.get("of"), str):
        item = item.but(builds_on=landed)
    if item.state is State.NEEDS_DECISION and "pending_root" in fields and not item.started_at:
        item = item.but(stranded=True)
    if item.source and item.source.kind is SourceKind.CAMPAIGN:
        item = item.but(campaign=item.source.ref)
    root = _own_root(tx, item, fields) or _stand_in(item)
    events.add_earlier(tx, root, Filing())
    item = _at_rest(_rooted_in(item, root), runnable=is_work_root(root.event_type))
    items.save(tx, item)
    if item.resumes and (parent := items.find(tx, item.resumes)):
        items.save(tx, parent.but(followed_by=item.id))
    return item


def _own_root(tx: Tx, item: WorkItem, fields: Json) -> Event | None:
    """The event that asked for it, if that is a request which this Foundry can act on."""
    with suppress(SettingsError, ValidationError):
        root = event_from(fields.get("started_root") or fields.get("pending_root"), "")
        root = events.find(tx, root.id) or root.but(
            trace_id=root.trace_id or _trace_of(item), source=root.source or item.source
        )
        if is_work_root(root.event_type) and root.trace_id and not items.with_root(tx, root.id):
            ticket_of(root)
            return root
    return None


def _stand_in(item: WorkItem) -> Event:
    """A task's objective is enough to ask for it again."""
    event_type, payload = "work_item_imported", Json(item_id=item.id)
    if item.kind in TASK_KINDS and item.objective.strip():
        request = ExecutionRequested(
            prompt=item.objective, campaign=item.campaign, campaign_cycle=item.cycle
        )
        event_type, payload = request.EVENT, payload | request.to_json()
    return Event(
        id="evt_" + _hex_for(item)[:24],
        event_type=event_type,
        project=item.project,
        occurred_at=item.submitted_at,
        recorded_at=item.submitted_at,
        trace_id=_trace_of(item),
        source=item.source,
        payload=payload,
    )


def _trace_of(item: WorkItem) -> str:
    return item.trace_id or _hex_for(item)[32:]


def _hex_for(item: WorkItem) -> str:
    return hashlib.sha256(item.id.encode()).hexdigest()


def _rooted_in(item: WorkItem, root: Event) -> WorkItem:
    """With what this Foundry's ledger would have noted on admitting it."""
    item = item.but(root_event_id=root.id, trace_id=root.trace_id)
    if not is_work_root(root.event_type):
        return item
    ticket = ticket_of(root)
    return item.but(
        agent=ticket.agent, routine=ticket.routine, campaign=item.campaign or ticket.campaign
    )


def _at_rest(item: WorkItem, runnable: bool) -> WorkItem:
    if item.state.section is Section.QUEUED and runnable:
        reason = item.reason if item.state is State.HELD else WAS_WAITING
        return item.but(state=State.HELD, reason=reason, started_at=None, execution_completed=False)
    if item.state.is_live:
        reason = WAS_RUNNING if item.state is State.RUNNING else NO_REQUEST
        item = item.but(state=State.FAILED, reason=reason, settled_at=item.placed_at)
    return item.but(execution_completed=item.started_at is not None)
