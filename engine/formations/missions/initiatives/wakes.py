"""Turning an initiative's need for an assessment into one queued item.

Whatever changes an initiative only notes the need on its record. So any number of causes make one
assessment, none is lost to a crash, and one that arrives during an assessment waits for its end.
"""

from collections.abc import Iterator

from engine.core.recording import Place, consequence_of, record, root_envelope
from engine.formations.missions.initiative_state import ledger, snapshots, transitions
from engine.formations.missions.initiative_state.eligibility import eligibility
from engine.formations.missions.initiative_state.snapshots import (
    COMPLETED,
    LANDED,
    Snapshot,
    own_items,
    own_project,
)
from engine.work import admission, lifecycle
from engine.work.admission import Ticket
from engine.work.conditions import Conditions
from engine.work.hooks import WorkHook
from stores import events, times
from stores.database import Tx
from stores.events import Event, Filing, Payload, Throttle
from stores.missions import campaigns, findings, initiatives
from stores.missions.campaigns import CycleResult
from stores.missions.findings import Consumption, Finding, FindingKind, Origin
from stores.missions.initiatives import Briefing, Initiative, Milestone
from stores.missions.steering import Steering, SteeringResult, Wake
from stores.settings.document import NonBlank
from stores.store import Store
from stores.work import items
from stores.work.items import ItemFilter, Kind, Section, State, WorkItem
from stores.work.source import SourceKind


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


def _is_due(tx: Tx, conditions: Conditions, initiative: Initiative) -> bool:
    owed = initiative.wake or initiative.waits_for_projects
    if not owed or conditions.unreadable or own_items(tx, initiative.name):
        return False
    if initiative.wake:
        return True
    snapshot = snapshots.read(tx, initiative.name, conditions.registry)
    return not snapshot.work and not set(snapshot.busy) & set(initiative.waits_for_projects)


class InitiativeHook(WorkHook):
    """Hears of each item that ends, after its cleanup, and queues the assessments that are due."""

    def ended(self, tx: Tx, item: WorkItem, store: Store) -> None:
        root = events.get(tx, item.root_event_id)
        place = Place(consequence_of(root, root.id), Filing(root.id, item.id))
        if root.throttle is Throttle.DRY_RUN:
            return
        if root.event_type == InitiativeAdvanceRequested.EVENT:
            _assessment_ended(tx, item, root, place)
        elif completed := events.last_in_chain(tx, root.id, ["task_run_completed"]):
            if told := _briefing_of(tx, item):
                _work_ended(tx, item, told, completed, place)
        elif item.campaign and item.source and item.source.kind is SourceKind.INITIATIVE:
            registry = Conditions.of(store).registry
            _planning_ended(tx, item, root, snapshots.read(tx, item.source.ref, registry))

    def has_due_work(self, tx: Tx, conditions: Conditions) -> bool:
        return any(_is_due(tx, conditions, it) for it in initiatives.unfinished(tx))

    def queue_due_work(self, tx: Tx, conditions: Conditions) -> None:
        for initiative in initiatives.unfinished(tx):
            if _is_due(tx, conditions, initiative):
                request(tx, initiative, initiative.wake or Wake(), conditions)
            elif (
                initiative.wake and (own := own_items(tx, initiative.name)) and not own[0].occupying
            ):
                initiatives.save(tx, initiative.but(wake=None))  # It joins the one in the queue.


def _briefing_of(tx: Tx, item: WorkItem) -> Briefing | None:
    """The owner's landing of preserved work stands for the work that made it."""
    told = events.get(tx, item.root_event_id).payload.get("initiative")
    if isinstance(told, dict) and initiatives.find(tx, str(told.get("name"))):
        return Briefing.model_validate(told)
    campaign = campaigns.find(tx, item.campaign) if item.campaign else None
    if campaign and campaign.initiative:  # It joined while this cycle was under way.
        return Briefing(name=campaign.initiative, member=campaign.name, outcome="")
    earlier = items.find(tx, item.resumes) if item.resumes else None
    return _briefing_of(tx, earlier) if earlier else None


def _work_ended(tx: Tx, item: WorkItem, told: Briefing, completed: Event, place: Place) -> None:
    result, member = CycleResult.model_validate(completed.payload), told.member
    if result.landed and member:
        _consume(tx, told, Consumption(member=member, work_item=item.id), place)
    for finding in _findings_from(item, told, result):
        ledger.record_finding(tx, finding, place)

    def record(snapshot: Snapshot) -> Initiative:
        initiative = snapshot.initiative.but(member_activity_at=times.now())
        evidence = (f"{item.project}@{result.preservation_ref}",) * result.landed + (item.id,)
        finished = result.success and member not in snapshot.campaigns
        for name, reached in ((LANDED, result.landed), (COMPLETED, finished)):
            if member and reached:
                milestone = Milestone(member=member, name=name, evidence=evidence)
                initiative = transitions.reach(initiative, milestone)
        if member in snapshot.active:
            return initiative  # It is about to put its question, which is the news.
        return transitions.woken(initiative, Wake(trigger_id=completed.id))

    ledger.change(tx, told.name, record)


def _consume(tx: Tx, told: Briefing, by: Consumption, place: Place) -> None:
    for id_ in told.finding_ids:
        finding = findings.find(tx, told.name, id_)
        if finding and finding.awaits(by.member):
            finding = finding.but(consumed_by=(*finding.consumed_by, by))
            findings.save(tx, finding)
            facts = {"finding_id": id_, "member": by.member, "work_item_id": by.work_item}
            ledger.announce(
                tx, "finding_consumed", told.name, place, facts | {"finding": finding.to_json()}
            )


def _findings_from(item: WorkItem, told: Briefing, result: CycleResult) -> Iterator[Finding]:
    gaps = (result.gaps or ()) if result.landed else ()
    said = [*gaps, *([result.diagnosis] if result.verdict == "defect" else [])]
    for number, text in enumerate(filter(None, (str(it or "").strip() for it in said)), start=1):
        yield Finding.by(
            Origin(kind="work_item", id=item.id),
            id=f"fnd_{item.id[3:15]}_{number}",
            initiative=told.name,
            to=[told.member] if told.member else [],
            kind=FindingKind.EVIDENCE if gaps else FindingKind.BLOCKER,
            text=f"The reviewer found a gap: {text}" if gaps else text,
            refs=[f"{item.project}@{result.preservation_ref}"] * bool(result.preservation_ref),
        )


def _planning_ended(tx: Tx, item: WorkItem, root: Event, snapshot: Snapshot) -> None:
    """If the member could advance again, nothing changed, and steering might choose it for ever."""
    options = eligibility(snapshot)
    owners_cycle = item.campaign in options.active and "operator_origin" in root.payload
    changed = item.state is State.LANDED and item.campaign not in options.eligible
    if changed and options.eligible and not owners_cycle:
        ledger.wake(tx, snapshot.initiative.name, Wake(trigger_id=root.id))


def _assessment_ended(tx: Tx, item: WorkItem, root: Event, place: Place) -> None:
    """One that broke down before it could decide is on record too."""
    recorded = events.last_in_chain(tx, root.id, ["initiative_steered"])
    if item.state is State.FAILED and recorded is None:
        failed = Steering(
            id=item.id, recorded_at=times.now(), outcome=SteeringResult.FAILED, error=item.reason
        )
        ledger.record_steering(tx, root.payload["initiative"], failed, place)
