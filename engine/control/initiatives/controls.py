"""The owner's controls over an initiative. Each beats an assessment that is in flight."""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from engine.control.owner import operator, operator_origin, require_owner, required_text
from engine.control.work.submission import enqueue, envelope_for, require_agent, require_workable
from engine.core.recording import Place
from engine.formations.missions.campaigns import ledger as campaign_ledger
from engine.formations.missions.initiative_state import eligibility, ledger, snapshots, transitions
from engine.formations.missions.initiative_state.membership import providers_for
from engine.formations.missions.initiative_state.snapshots import Snapshot, own_project
from engine.formations.missions.initiatives import actions, applying, completion, decisions, wakes
from engine.formations.missions.initiatives.action_rules import ActionContext, plan
from engine.formations.missions.initiatives.decisions import OwnerRuling
from engine.formations.missions.initiatives.payloads import InitiativeCompletionConfirmed
from engine.work import lifecycle
from engine.work.admission import Ticket
from engine.work.conditions import Conditions
from stores import times
from stores.database import Tx
from stores.errors import InvalidInput, Refused
from stores.missions import initiatives
from stores.missions.campaigns import CampaignStatus
from stores.missions.findings import Origin
from stores.missions.initiatives import Confirmation, Initiative, Milestone
from stores.missions.steering import SteeringResult, Wake
from stores.store import Store
from stores.work.items import Kind, Lane, WorkItem

__all__ = ["OwnerRuling"]

T = TypeVar("T")


@dataclass(frozen=True)
class Requested:
    item: WorkItem
    queued: bool
    """False if `item` is running already, and the one that was asked for will follow it."""


def place_of(name: str) -> Place:
    return Place(envelope_for(own_project(name), operator()))


async def advance(
    store: Store, name: str, member: str | None = None, origin: str | None = None
) -> Requested:
    """Enables steering. Pinning it to a member releases that member from its holds."""
    wake = Wake(member=member, operator_origin=operator_origin(origin))

    def request(tx: Tx, snapshot: Snapshot) -> Requested:
        if member:
            transitions.require_able(snapshot, [member])
            if snapshot.holds_on(member):
                _release(tx, name, member, origin)
        initiative = ledger.change(tx, name, lambda it: it.initiative.but(steering_enabled=True))
        own = snapshots.own_items(tx, name)
        if own and (own[0].occupying or initiative.completion_confirmation):
            ledger.wake(tx, name, wake)
            return Requested(own[0], queued=False)
        lifecycle.withdraw(tx, own, "superseded by the owner's request")
        return Requested(wakes.request(tx, initiative, wake, Conditions.of(store)), queued=True)

    return await _control(store, name, request)


async def decide(
    store: Store, name: str, decision: OwnerRuling, carry_on: bool = False
) -> Initiative:
    """With `carry_on`, members that it answers are advanced, if no steering will see to that."""
    checked = replace(decision, text=required_text(decision.text, "A decision"))

    def record(tx: Tx, snapshot: Snapshot) -> Initiative:
        decided, reached = decisions.decide(snapshot, checked, times.now())
        place, made = place_of(name), decided.owner_decisions[-1]
        ledger.change(tx, name, lambda _: transitions.woken(decided, Wake()))
        for member in reached:
            campaign_ledger.change(tx, member, lambda it: reached[it.name], place)
        for campaign in reached.values() if carry_on and not decided.steering_enabled else ():
            now = snapshots.read(tx, name)
            was_stopped = snapshot.campaigns[campaign.name].status is CampaignStatus.ESCALATED
            if was_stopped and not eligibility.obstacle(now, decided.member(campaign.name)):
                applying.advance(tx, campaign.name, place, Conditions.of(store))
        facts = {"decision": made.decision, "applicable_members": list(made.members)}
        initiative = initiatives.get(tx, name)
        ledger.announce_status(tx, "initiative_decided", initiative, place, **facts)
        return initiative

    return await _control(store, name, record)


async def hold(
    store: Store,
    name: str,
    member: str,
    reason: str,
    until: Sequence[str] = (),
    origin: str | None = None,
) -> str:
    """This and the other overrides return what came of them, in words."""
    conditions = tuple(required_text(each, "A milestone") for each in until)
    action = actions.Hold(
        decision="hold",
        member=required_text(member, "A member"),
        until=conditions,
        reason=required_text(reason, "A reason"),
    )
    return (await _override(store, name, action, origin))[0]


async def release(store: Store, name: str, member: str) -> str:
    def lift(tx: Tx, snapshot: Snapshot) -> str:
        if not snapshot.holds_on(snapshot.initiative.member(member).name):
            raise Refused(f"'{member}' is not held")
        _release(tx, name, member, None)
        return f"released {member}"

    return await _control(store, name, lift)


async def relay(
    store: Store, name: str, finding: str, members: Sequence[str], origin: str | None = None
) -> str:
    relayed = actions.Relayed(id=required_text(finding, "A finding"))
    action = actions.Relay(decision="relay", finding=relayed, to=_names(members))
    return (await _override(store, name, action, origin))[0]


async def ask(
    store: Store, name: str, question: str, members: Sequence[str] = (), origin: str | None = None
) -> str:
    text = required_text(question, "A question")
    action = actions.Ask(decision="ask", question=text, members=_names(members))
    return (await _override(store, name, action, origin))[0]


async def dispatch(
    store: Store,
    name: str,
    project: str,
    objective: str,
    member: str | None = None,
    origin: str | None = None,
) -> WorkItem:
    registered = store.registry.read().get(project)
    snapshot = await store.db.read(lambda tx: snapshots.read(tx, name))
    require_agent(store, registered, providers_for(snapshot)[1].execution)
    await require_workable(store, registered)
    action = actions.Dispatch(
        decision="dispatch",
        project=project,
        objective=required_text(objective, "The objective"),
        member=None if member is None else required_text(member, "A member"),
    )
    _, item = await _override(store, name, action, origin)
    assert item is not None
    return item


async def milestone(
    store: Store,
    name: str,
    member: str,
    called: str,
    evidence: Sequence[str],
    origin: str | None = None,
) -> str:
    reached = Milestone(
        member=member,
        name=required_text(called, "A milestone"),
        evidence=tuple(required_text(each, "Evidence") for each in evidence or [""]),
    )
    if ":" in reached.name:
        raise InvalidInput("A milestone's name cannot have a colon in it.")

    def record(tx: Tx, snapshot: Snapshot) -> str:
        ledger.change(tx, name, lambda it: transitions.reach(it.initiative, reached))
        _note(tx, name, "milestone", origin, reached.to_json())
        return f"recorded {member}:{reached.name}"

    return await _control(store, name, record)


async def complete(store: Store, name: str, reason: str, seen: str | None = None) -> WorkItem:
    """Confirms the proposal; `seen` is the `steer_id` of the one that the owner has read.

    The engine checks the evidence again and closes the intent, as the item that this returns.
    """
    confirmation = Confirmation(reason=required_text(reason, "A reason"), confirmed_at=times.now())

    def confirm(tx: Tx, snapshot: Snapshot) -> WorkItem:
        proposal = snapshot.initiative.completion_proposal
        if proposal is None or seen not in (None, proposal.steer_id):
            raise Refused(
                f"no proposal to complete '{name}' stands{', as you saw it' * bool(seen)}."
                f" `foundry initiative advance {name}` assesses it again."
            )
        for why in completion.obstacles(snapshot, proposal.commits):
            raise Refused(f"'{name}' cannot be completed: {why}")
        own = snapshots.own_items(tx, name)
        if own and snapshot.initiative.completion_confirmation:
            return own[0]
        lifecycle.withdraw(tx, [it for it in own if it.state.is_live], "the owner confirmed")
        confirmed = snapshot.initiative.but(completion_confirmation=confirmation)
        ledger.change(tx, name, lambda _: confirmed)
        asked = InitiativeCompletionConfirmed(initiative=name, reason=confirmation.reason)
        origin = f"initiative {name} complete ({operator_origin(None)})"
        ticket = Ticket(Kind.WORKFLOW, f"Complete {name}", origin, lane=Lane.INTERACTIVE)
        item = enqueue(tx, store, own_project(name), asked, ticket, source=confirmed.source)
        wakes.retire_failures(tx, name, f"superseded by {item.id}")
        return item

    return await _control(store, name, confirm)


async def cancel(store: Store, name: str, reason: str) -> Initiative:
    """Cycles that are running finish. No branch is deleted, and no tracker is changed."""
    why = required_text(reason, "A reason")
    return await _control(
        store,
        name,
        lambda tx, _: applying.end(tx, name, CampaignStatus.CANCELLED, why, place_of(name)),
    )


async def _control(store: Store, name: str, act: Callable[[Tx, Snapshot], T]) -> T:
    registry = store.registry.read()

    def on_an_open_one(tx: Tx) -> T:
        snapshot = snapshots.read(tx, name, registry)
        transitions.require_open(snapshot.initiative)
        return act(tx, snapshot)

    await require_owner(store)
    return await store.db.transaction(on_an_open_one)


async def _override(
    store: Store, name: str, action: actions.Action, origin: str | None = None
) -> tuple[str, WorkItem | None]:
    def act(tx: Tx, snapshot: Snapshot) -> tuple[str, WorkItem | None]:
        owner = Origin(kind="owner", id=str(snapshot.initiative.authorized_by))
        planned = plan(snapshot, action, ActionContext(owner, times.now()))
        if planned.outcome is SteeringResult.NO_OP:
            return planned.summary, None
        by, conditions = operator_origin(origin), Conditions.of(store)
        item = applying.apply_plan(tx, planned, place_of(name), conditions, by)
        wake = action.decision in ("hold", "relay")
        _note(tx, name, action.decision, origin, action.to_json(), wake)
        return planned.summary, item

    return await _control(store, name, act)


def _release(tx: Tx, name: str, member: str, origin: str | None) -> None:
    ledger.change(tx, name, lambda it: transitions.release(it.initiative, member))
    _note(tx, name, "member_override", origin, {"member": member})


def _note(
    tx: Tx, name: str, action: str, origin: str | None, detail: object, wake: bool = True
) -> None:
    facts = {
        "action_id": f"act_{secrets.token_hex(6)}",
        "operator_origin": operator_origin(origin),
        "action": action,
        "detail": detail,
    }
    event = ledger.announce(tx, "initiative_owner_action_recorded", name, place_of(name), facts)
    if wake:
        ledger.wake(tx, name, Wake(trigger_id=event.id))


def _names(members: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(required_text(each, "A member") for each in members))
