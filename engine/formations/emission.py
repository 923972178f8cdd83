"""Putting an event into the engine from outside, by name."""

from engine.core.router import Router
from stores import events
from stores.database import Tx
from stores.errors import InvalidInput, SettingsError
from stores.events import Envelope, Event, Filing
from stores.record import Json
from stores.settings.document import validate

_OLD_NAMES = {
    "greet_requested": "greeting_requested",
    "iteration_requested": "project_iteration_requested",
    "maintenance_requested": "project_maintenance_requested",
    "charter_validated": "charter_check_completed",
    "commit_summary_composed": "commit_summary_completed",
    "ops_summary_composed": "ops_summary_completed",
}


def wire_name(event_type: str, project: str) -> str:
    name = event_type.strip()
    if name in ("maintenance_run_started", "maintenance_run_completed"):
        whole = "maintenance_cycle" if project == "system" else "project_run"
        return name.replace("maintenance_run", whole)
    return _OLD_NAMES.get(name, name)


def emit_root(tx: Tx, router: Router, event_type: str, payload: Json, envelope: Envelope) -> Event:
    """Any name is accepted, but a payload that its blocks could not read is not."""
    name = wire_name(event_type, envelope.project)
    require_readable(router, name, payload)
    event = events.append(tx, name, payload, envelope, Filing())
    router.begin(tx, event)
    return event


def require_readable(router: Router, event_type: str, payload: Json) -> None:
    try:
        for payload_type in router.payload_types(event_type):
            validate(payload_type, payload, f"the payload of {event_type}")
    except SettingsError as error:
        raise InvalidInput(str(error)) from None
