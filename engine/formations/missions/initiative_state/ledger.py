"""Saving an initiative, and keeping it in step with its member campaigns."""

from collections.abc import Callable
from functools import partial

from engine.core.recording import Place
from engine.formations.missions.initiative_state import eligibility, snapshots, transitions
from engine.formations.missions.initiative_state.snapshots import Snapshot
from stores import events, times
from stores.database import Tx
from stores.errors import Refused
from stores.events import Event, Filing
from stores.missions import findings, initiatives
from stores.missions.campaigns import Campaign, CampaignStatus
from stores.missions.findings import Finding
from stores.missions.initiatives import Initiative
from stores.missions.steering import Steering, SteeringResult, Wake
from stores.record import Json


def change(tx: Tx, name: str, transition: Callable[[Snapshot], Initiative]) -> Initiative:
    snapshot = snapshots.read(tx, name)
    initiatives.save(tx, transition(snapshot))
    initiative = transitions.settled(snapshots.read(tx, name))  # Its members may have changed.
    initiatives.save(tx, initiative)
    return initiative


def wake(tx: Tx, name: str, why: Wake) -> None:
    change(tx, name, lambda it: transitions.woken(it.initiative, why))


def announce(tx: Tx, event_type: str, name: str, place: Place, facts: Json) -> Event:
    payload = {"initiative": name} | {key: it for key, it in facts.items() if it is not None}
    return events.append(tx, event_type, payload, place.envelope, place.filing or Filing())


def announce_status(
    tx: Tx, event_type: str, it: Initiative, place: Place, **facts: object
) -> Event:
    keys = {"outcome", "projects", "members", "status", "budget"}
    summary = it.model_dump(mode="json", include=keys, exclude_none=True)
    return announce(tx, event_type, it.name, place, summary | facts)


def record_finding(tx: Tx, finding: Finding, place: Place) -> Finding:
    """New, or with more recipients."""
    dated = finding.but(recorded_at=finding.recorded_at or times.now())
    findings.save(tx, dated)
    facts = dated.to_json() | {"finding_id": dated.id}
    announce(tx, "finding_recorded", dated.initiative, place, facts)
    return dated


def record_steering(tx: Tx, name: str, steering: Steering, place: Place) -> None:
    if steering.facts is None and (last := initiatives.get(tx, name).steering):
        seen = ("facts", "findings_seen", "decisions_seen")  # No agent decided anything this time.
        steering = steering.but(**{field: getattr(last, field) for field in seen})
    initiatives.add_steering(tx, name, steering)
    change(tx, name, lambda it: it.initiative.but(steering=steering.but(prompt=None)))
    facts = steering.to_json()
    shown = ("outcome", "error", "reason", "prompt", "provider", "eligible_members", "follow_up_of")
    payload = {key: facts.get(key) for key in (*shown, "integration_skipped")} | {
        "steer_id": steering.id,
        "success": steering.outcome is not SteeringResult.FAILED,
        "decision": steering.decision and steering.decision.get("decision"),
        "action": steering.decision,
    }
    announce(tx, "initiative_steered", name, place, payload)


def require_allowed(tx: Tx, before: Campaign, after: Campaign) -> None:
    """Every change to a member passes here, so no path gets round a hold or the shared budget."""
    dispatches = after.cycles_completed > before.cycles_completed
    revives = before.status is CampaignStatus.ESCALATED and after.status is CampaignStatus.ACTIVE
    if not before.initiative or not (dispatches or revives):
        return
    snapshot = snapshots.read(tx, before.initiative)
    initiative = snapshot.initiative
    if not snapshot.cycles_left:
        raise Refused(
            f"initiative '{initiative.name}' owns the budget of '{before.name}', and has spent it."
            f" Authorize more with `foundry initiative decide {initiative.name} --add-cycles N`."
        )
    if dispatches and (why := eligibility.restraint(snapshot, initiative.member(before.name))):
        raise Refused(why)


def member_changed(tx: Tx, before: Campaign, after: Campaign) -> None:
    """A cycle's result is no news until its repository is free, which `results` sees to."""
    if after.initiative:
        begins = (before.status, after.status) == (CampaignStatus.STAGED, CampaignStatus.ACTIVE)
        moved = after.status not in (before.status, CampaignStatus.PAUSED) and not begins
        news = moved or after.owner_decisions != before.owner_decisions
        change(tx, after.initiative, partial(_after_activity, news))


def _after_activity(news: bool, snapshot: Snapshot) -> Initiative:
    initiative = snapshot.initiative.but(member_activity_at=times.now())
    return transitions.woken(initiative, Wake()) if news else initiative
