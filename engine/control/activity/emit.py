"""Emitting any event by name."""

import json
import re
import shlex
from dataclasses import dataclass

from engine.control.owner import operator, require_owner, require_small
from engine.control.work import task_events
from engine.control.work.submission import envelope_for
from engine.control.work.workflows import require_startable
from engine.formations.catalog import (
    build_router,
    is_about_the_home,
    starts_work,
    warning_if_unheard,
)
from engine.formations.emission import emit_root, require_readable, wire_name
from engine.formations.upkeep.reconcile.inspection import WorkReconcileStarted
from engine.formations.workflows.hook import is_waited_for
from stores.database import Tx
from stores.dispatch import steps
from stores.errors import InvalidInput
from stores.events import Envelope, Event, Throttle
from stores.hosting import triggers
from stores.record import Json
from stores.settings.document import parse_json
from stores.store import Store
from stores.text import storable
from stores.work import items
from stores.work.items import SYSTEM
from stores.work.source import Source


@dataclass(frozen=True)
class Placement:
    """Where a client wants its event in a trace. What is empty is made up."""

    trace_id: str = ""
    span_id: str = ""
    parent_span_id: str = ""

    def applied_to(self, envelope: Envelope) -> Envelope:
        given = {name: id_ for name, id_ in vars(self).items() if id_}
        for name, id_ in given.items():
            if not _AN_ID.fullmatch(id_):
                raise InvalidInput(f"{name} may have up to 64 letters, digits, '_' and '-'.")
        return envelope.but(**given)


ANYWHERE = Placement()
_AN_ID = re.compile(r"[\w-]{1,64}", re.ASCII)


def parse_payload(text: str, where: str = "--payload") -> Json:
    payload = parse_json(storable(text), where)
    if not isinstance(payload, dict):
        raise InvalidInput(f"""{where} must be a JSON object, such as '{{"name": "Ada"}}'.""")
    try:
        json.dumps(payload, allow_nan=False, ensure_ascii=False).encode()
    except ValueError as error:
        raise InvalidInput(f"{where} is not valid JSON: {error}") from None
    return payload


async def emit(
    store: Store,
    event_type: str,
    project: str,
    payload: Json,
    throttle: Throttle = Throttle.FULL,
    source: Source | None = None,
    placement: Placement = ANYWHERE,
) -> Event:
    if not event_type.strip() or not project.strip():
        raise InvalidInput("An event needs a type and a project.")
    require_small(payload, "The payload")
    name, router = wire_name(storable(event_type), project), build_router(store)
    if starts_work(name):
        await require_owner(store)
        if "unregistered" not in payload and not is_about_the_home(name):
            store.registry.read().get(project)
    elif await is_awaited(store, name):
        await require_owner(store)
    await require_startable(store, name, project, payload)
    envelope = placement.applied_to(envelope_for(storable(project), source, throttle))
    if task_events.is_spelt_out(name, payload):
        require_readable(router, name, payload)
        return await task_events.submit(store, payload, envelope)
    return await store.db.transaction(lambda tx: emit_root(tx, router, name, payload, envelope))


async def is_awaited(store: Store, event_type: str) -> bool:
    """By a trigger or a `wait` node, so that emitting it may set work going."""
    return await store.db.read(
        lambda tx: bool(triggers.hearing(tx, event_type)) or is_waited_for(tx, event_type)
    )


def warning_for(event: Event) -> str | None:
    warning = warning_if_unheard(event.event_type)
    if warning and not warning_if_unheard(wire_name(event.project, event.event_type)):
        meant = shlex.join(["foundry", "emit", event.project, event.event_type])
        return f"Nothing in Foundry reacts to '{event.event_type}'. Did you mean `{meant}`?"
    return warning


def usual_project(event_type: str) -> str | None:
    """For an event that need not name one."""
    return SYSTEM if is_about_the_home(event_type.strip()) else None


async def why_passed_over(store: Store, event: Event) -> str | None:
    """Blocks react to its type, and yet none of them took it."""

    def is_untouched(tx: Tx) -> bool:
        begun = steps.next_in(tx, event.id) or steps.started_in(tx, event.id)
        return not (begun or items.with_root(tx, event.id))

    if warning_for(event) or not await store.db.read(is_untouched):
        return None
    return (
        f"No block took this {event.event_type}, so nothing ran. Either its payload calls for"
        " nothing, or it has a meaning only within a work item's own run."
    )


async def reconcile(store: Store) -> Event:
    """Starts it. Its report comes in `work_reconcile_completed`."""
    await require_owner(store)
    store.registry.read()
    return await emit(store, WorkReconcileStarted.EVENT, "system", {}, source=operator())
