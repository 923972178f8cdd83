"""Whether an action is allowed, and what it would change. Pure.

Steering and the owner's overrides both come through here. A guard raises a FoundryError, and what
it refuses has no effect.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from engine.formations.missions.initiative_state import eligibility, questions, transitions
from engine.formations.missions.initiative_state.snapshots import Snapshot
from engine.formations.missions.initiatives import actions, completion
from engine.formations.missions.initiatives.actions import Action, Stage
from stores.errors import Refused
from stores.missions.campaigns import Budget, Campaign, Definition, Evidence
from stores.missions.findings import Finding, Origin
from stores.missions.initiatives import Initiative, Member, MemberHold
from stores.missions.steering import SteeringResult
from stores.text import one_line

MOST_UNUSED = 3
"""A campaign that runs no cycle costs no budget, so without this steering could stage for ever."""


def require_project(initiative: Initiative, project: str) -> None:
    if project not in initiative.projects:
        raise Refused(f"'{project}' is not one of its projects ({', '.join(initiative.projects)})")


def promote(
    snapshot: Snapshot, member: Member, project: str, taken: Collection[str]
) -> tuple[Initiative, Campaign]:
    """A candidate's description is its campaign's mission, and its evidence."""
    mission = member.description or member.name
    definition = Definition(
        name=member.name,
        project=project,
        mission=mission,
        done_evidence=(Evidence(kind="review", statement=mission),),
        intent_refs=(member.intent_ref,) if member.intent_ref else (),
        budget=Budget(max_cycles=snapshot.cycles_left),
    )
    return _join(snapshot, member, definition, taken)


def stage(snapshot: Snapshot, action: Stage, taken: Collection[str]) -> tuple[Initiative, Campaign]:
    initiative, definition = snapshot.initiative, action.campaign
    require_project(initiative, definition.project)
    for key in definition.unknown_keys():
        raise Refused(f"a campaign has no key '{key}'")
    if not snapshot.cycles_free:
        raise Refused(f"shared cycle budget spent ({initiative.budget.max_cycles})")
    if action.member:
        transitions.require_able(snapshot, [action.member])
        member = initiative.member(action.member)
        if member.name in (*snapshot.campaigns, *snapshot.active):
            raise Refused(f"'{member.name}' has work of its own already")
        return _join(snapshot, member, definition.but(name=member.name), taken)
    unused = [
        it.name
        for it in initiative.members
        if it.staged_by_steering and not snapshot.campaigns[it.name].cycles_completed
    ]
    if len(unused) >= MOST_UNUSED:
        raise Refused(f"{', '.join(unused)} were staged and have run no cycle; ask the owner")
    if any(it.name == definition.name for it in initiative.members):
        raise Refused(f"'{definition.name}' is a member already")
    after = tuple(initiative.member(name).name for name in definition.after)
    member = Member(name=definition.name, after=after, staged_by_steering=True)
    return _join(snapshot, member, definition, taken)


def _join(
    snapshot: Snapshot, member: Member, definition: Definition, taken: Collection[str]
) -> tuple[Initiative, Campaign]:
    initiative = snapshot.initiative
    if definition.name in taken:
        raise Refused(f"a campaign named '{definition.name}' exists already")
    given = {name: getattr(definition, name) for name in Definition.model_fields}
    most = min(definition.budget.max_cycles, snapshot.cycles_left)
    campaign = Campaign(**given).but(
        budget=definition.budget.but(max_cycles=most),
        authorized_by=initiative.authorized_by,
        owner_decisions=initiative.decisions_for(member.name),
        initiative=initiative.name,
    )
    return transitions.with_member(initiative, member.but(kind="campaign")), campaign


@dataclass(frozen=True)
class ActionContext:
    origin: Origin
    now: datetime
    pinned: str | None = None
    commits: Mapping[str, str] = field(default_factory=dict)
    integration_skipped: str | None = None
    campaign_names: Collection[str] = ()
    """Of every campaign in the home."""

    @property
    def by_owner(self) -> bool:
        return self.origin.kind == "owner"


@dataclass(frozen=True)
class ActionPlan:
    initiative: Initiative
    summary: str
    outcome: SteeringResult = SteeringResult.APPLIED
    findings: Sequence[Finding] = ()
    new_campaign: Campaign | None = None
    advances: str | None = None
    task: actions.Dispatch | None = None

    @property
    def starts_work(self) -> bool:
        return bool(self.advances or self.task)


def plan(snapshot: Snapshot, action: Action, context: ActionContext) -> ActionPlan:
    initiative, pinned = snapshot.initiative, context.pinned
    transitions.require_open(initiative)
    if pinned and getattr(action, "member", pinned) != pinned:
        raise Refused(f"the owner pinned this assessment to '{pinned}'")
    match action:
        case actions.Advance():
            return _advance(snapshot, action, context)
        case actions.Dispatch():
            return _dispatch(snapshot, action, context)
        case actions.Hold():
            return _hold(snapshot, action, context)
        case actions.Relay():
            return _relay(snapshot, action, context)
        case actions.Ask():
            return _ask(snapshot, action, context)
        case actions.Escalate():
            return _ask(snapshot, actions.Ask(decision="ask", question=action.reason), context)
        case actions.Stage():
            _require_audits(initiative)
            initiative, new = stage(snapshot, action, context.campaign_names)
            return ActionPlan(initiative, f"staged {new.name} in {new.project}", new_campaign=new)
        case actions.Done():
            proposal = completion.propose(
                snapshot,
                action.reviews,
                context.commits,
                context.integration_skipped,
                context.origin.id,
                context.now,
            )
            proposed = transitions.without_proposal(initiative).but(completion_proposal=proposal)
            return ActionPlan(proposed, "proposed completion")
        case actions.Wait():
            return ActionPlan(initiative, action.reason, SteeringResult.WAITED)


def _advance(snapshot: Snapshot, action: actions.Advance, context: ActionContext) -> ActionPlan:
    initiative = snapshot.initiative
    member, campaign = initiative.member(action.member), snapshot.campaigns.get(action.member)
    project = action.project or (campaign.project if campaign else None)
    if project is None:
        raise Refused(f"'{member.name}' has no campaign yet, so advancing it needs a project")
    if campaign and campaign.project != project:
        raise Refused(f"'{member.name}' works in {campaign.project}, not {project}")
    _require_free(snapshot, member, project, context)
    new = None
    if campaign is None:
        initiative, new = promote(snapshot, member, project, context.campaign_names)
    return ActionPlan(initiative, f"advanced {member.name}", new_campaign=new, advances=member.name)


def _dispatch(snapshot: Snapshot, action: actions.Dispatch, context: ActionContext) -> ActionPlan:
    member = snapshot.initiative.member(action.member) if action.member else None
    if action.member in snapshot.campaigns:
        raise Refused(f"'{action.member}' is a campaign, which chooses its own objectives")
    _require_free(snapshot, member, action.project, context)
    summary = f"dispatched to {action.project}: {one_line(action.objective, 200)}"
    return ActionPlan(snapshot.initiative, summary, task=action)


def _require_free(
    snapshot: Snapshot, member: Member | None, project: str, context: ActionContext
) -> None:
    require_project(snapshot.initiative, project)
    if not context.by_owner:
        _require_audits(snapshot.initiative)
    if member and (why := eligibility.obstacle(snapshot, member, project)):
        raise Refused(f"'{member.name}' cannot start: {why}")
    if why := eligibility.obstacle_to_work(snapshot, project):
        raise Refused(f"no task can start: {why}")


def _require_audits(initiative: Initiative) -> None:
    if owed := [member.name for member in initiative.members if member.awaits_audit]:
        raise Refused(f"no work starts before {', '.join(owed)} has been audited")


def _hold(snapshot: Snapshot, action: actions.Hold, context: ActionContext) -> ActionPlan:
    name = action.member
    hold = MemberHold(member=name, until=action.until, reason=action.reason, owner=context.by_owner)
    held = transitions.hold(snapshot, hold)
    for each in snapshot.holds_on(name):
        if each == hold or (not hold.owner and (each.owner or each.until == hold.until)):
            return ActionPlan(snapshot.initiative, f"{name} is held already", SteeringResult.NO_OP)
    if hold.until and not snapshot.unmet(hold):
        return ActionPlan(
            snapshot.initiative, f"{', '.join(hold.until)} is met already", SteeringResult.NO_OP
        )
    if not (hold.until or hold.owner):
        raise Refused("only the owner can hold a member with no milestone to end the hold")
    if not hold.owner and any(it.rpartition(":")[0] == name for it in hold.until):
        raise Refused(f"held, {name} could never reach a milestone of its own")
    return ActionPlan(held, f"held {name}: {hold.reason}")


def _relay(snapshot: Snapshot, action: actions.Relay, context: ActionContext) -> ActionPlan:
    initiative, given = snapshot.initiative, action.finding
    transitions.require_able(snapshot, action.to)
    finding = next((each for each in snapshot.findings if each.id == given.id), None)
    if finding is None and not given.text.strip():
        raise Refused(f"there is no finding '{given.id}'")
    if finding is None:
        finding = Finding.by(
            context.origin, initiative=initiative.name, to=action.to, **dict(given)
        )
    elif all(map(finding.reaches, action.to or snapshot.can_act)):
        return ActionPlan(initiative, f"{finding.id} reaches them already", SteeringResult.NO_OP)
    else:
        finding = finding.but(
            to=tuple(dict.fromkeys((*finding.to, *action.to))) if action.to else ()
        )
    summary = f"relayed {finding.id} to {', '.join(action.to) or 'every member'}"
    return ActionPlan(initiative, summary, findings=[finding])


def _ask(snapshot: Snapshot, action: actions.Ask, context: ActionContext) -> ActionPlan:
    initiative = snapshot.initiative
    transitions.require_able(snapshot, action.members)
    asked = questions.ask(initiative, action.question, action.members, context.now, action.choices)
    planned = ActionPlan(asked, f"asked: {one_line(action.question, 200)}")
    if asked != initiative:
        return planned
    return replace(planned, summary="that question is open already", outcome=SteeringResult.NO_OP)
