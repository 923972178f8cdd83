"""A task as the Rust Foundry's clients submit it: an event, with its flags in the payload."""

from dataclasses import replace

from engine.control.work.submission import require_agent, require_workable
from engine.control.work.tasks import continuable
from engine.formations.catalog import ticket_of
from engine.formations.hooks import WORK_HOOKS
from engine.formations.tasks.payloads import ExecutionRequested
from engine.work import admission
from engine.work.conditions import Conditions
from stores import events
from stores.database import Tx
from stores.errors import InvalidInput, NotFound, SettingsError
from stores.events import Envelope, Event, Filing
from stores.record import Json, Record, Timestamp
from stores.settings.document import validate
from stores.store import Store
from stores.work import items

_NOT_THE_OWNERS = ("campaign", "unregistered")


class _Flags(Record):
    operator_origin: str | None = None
    depends_on: tuple[str, ...] = ()
    continues: tuple[str, ...] = ()
    not_before: Timestamp | None = None


def is_spelt_out(event_type: str, payload: Json) -> bool:
    is_task = event_type == ExecutionRequested.EVENT and payload.keys().isdisjoint(_NOT_THE_OWNERS)
    return is_task and not payload.keys().isdisjoint(_Flags.model_fields)


async def submit(store: Store, payload: Json, envelope: Envelope) -> Event:
    try:
        flags = validate(_Flags, payload, f"the payload of {ExecutionRequested.EVENT}")
    except SettingsError as error:
        raise InvalidInput(str(error)) from None
    project = store.registry.read().get(envelope.project)
    require_agent(store, project, payload.get("agent_provider"))
    await require_workable(store, project)

    def queue(tx: Tx) -> Event:
        try:
            after = [items.get(tx, id_).id for id_ in flags.depends_on]
            continued = [continuable(tx, id_, project.name) for id_ in flags.continues]
        except NotFound as error:
            raise InvalidInput(str(error)) from None
        root = events.append(tx, ExecutionRequested.EVENT, payload, envelope, Filing())
        ticket = replace(
            ticket_of(root),
            origin=flags.operator_origin and f"foundry task ({flags.operator_origin})",
            depends_on=tuple(dict.fromkeys(after)),
            continues=tuple(dict.fromkeys(continued)),
            not_before=flags.not_before,
        )
        admission.admit(tx, root, ticket, Conditions.of(store), WORK_HOOKS)
        return root

    return await store.db.transaction(queue)
