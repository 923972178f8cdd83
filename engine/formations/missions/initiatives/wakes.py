"""Turning an initiative's need for an assessment into one queued item.

Whatever changes an initiative only notes the need on its record. So any number of causes make one
assessment, none is lost to a crash, and one that arrives during an assessment waits for its end.
"""

from engine.core.recording import record, root_envelope
from engine.formations.missions.initiative_state import snapshots
from engine.formations.missions.initiative_state.snapshots import own_items, own_project
from engine.work import admission, lifecycle
from engine.work.admission import Ticket
from engine.work.conditions import Conditions
from stores.database import Tx
from stores.events import Payload
from stores.missions import initiatives
from stores.missions.initiatives import Initiative
from stores.missions.steering import Wake
from stores.settings.document import NonBlank
from stores.work import items
from stores.work.items import ItemFilter, Kind, Section, WorkItem


class InitiativeAdvanceRequested(Payload, Wake):
    EVENT = "initiative_advance_requested"

    initiative: NonBlank


def request(tx: Tx, initiative: Initiative, wake: Wake, conditions: Conditions) -> WorkItem:
    name = initiative.name
    asked = InitiativeAdvanceRequested(initiative=name, **dict(wake))
    root = record(tx, asked, root_envelope(own_project(name), initiative.source.but(cycle=0)))
    by = f" ({wake.operator_origin})" if wake.operator_origin else ""
    steerer = initiative.providers.formation or initiative.agent_provider
    ticket = Ticket(
        Kind.WORKFLOW,
        f"Steer {name}",
        origin=f"initiative {name} advance{by}",
        agent=steerer or conditions.provider(initiative.projects[0], None),
        reserved_projects=initiative.projects,
        reservation_if_free=True,
    )
    initiatives.save(tx, initiative.but(wake=None, waits_for_projects=()))
    item = admission.admit(tx, root, ticket, conditions)
    retire_failures(tx, name, f"superseded by {item.id}")
    return item


def retire_failures(tx: Tx, name: str, reason: str) -> None:
    failed = items.in_section(tx, Section.OPEN, ItemFilter(project=own_project(name)))
    lifecycle.withdraw(tx, failed, reason)


def request_due(tx: Tx, conditions: Conditions) -> None:
    for initiative in initiatives.unfinished(tx):
        if is_due(tx, conditions, initiative):
            request(tx, initiative, initiative.wake or Wake(), conditions)
        elif initiative.wake and (own := own_items(tx, initiative.name)) and not own[0].occupying:
            initiatives.save(tx, initiative.but(wake=None))  # It joins the one in the queue.


def is_due(tx: Tx, conditions: Conditions, initiative: Initiative) -> bool:
    owed = initiative.wake or initiative.waits_for_projects
    if not owed or conditions.unreadable or own_items(tx, initiative.name):
        return False
    if initiative.wake:
        return True
    snapshot = snapshots.read(tx, initiative.name, conditions.registry)
    return not snapshot.work and not set(snapshot.busy) & set(initiative.waits_for_projects)
