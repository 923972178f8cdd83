"""Whether an action is allowed, and what it would change. Pure.

Steering and the owner's overrides both come through here. A guard raises a FoundryError, and what
it refuses has no effect.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from engine.formations.initiative_state import eligibility, questions, transitions
from engine.formations.initiative_state.standing import Standing
from engine.formations.initiatives import actions, completion, staging
from engine.formations.initiatives.actions import Action
from stores.campaign import Campaign
from stores.errors import Refused
from stores.finding import Finding, Origin
from stores.initiative import Hold, Initiative, Member
from stores.steering import Outcome
from stores.text import one_line


@dataclass(frozen=True)
class Occasion:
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
class Plan:
    initiative: Initiative
    summary: str
    outcome: Outcome = Outcome.APPLIED
    findings: Sequence[Finding] = ()
    new_campaign: Campaign | None = None
    advances: str | None = None
    task: actions.Dispatch | None = None

    @property
    def starts_work(self) -> bool:
        return bool(self.advances or self.task)


def plan(standing: Standing, action: Action, occasion: Occasion) -> Plan:
    initiative, pinned = standing.initiative, occasion.pinned
    transitions.require_open(initiative)
    if pinned and getattr(action, "member", pinned) != pinned:
        raise Refused(f"the owner pinned this assessment to '{pinned}'")
    match action:
        case actions.Advance():
            return _advance(standing, action, occasion)
        case actions.Dispatch():
            return _dispatch(standing, action, occasion)
        case actions.Hold():
            return _hold(standing, action, occasion)
        case actions.Relay():
            return _relay(standing, action, occasion)
        case actions.Ask():
            return _ask(standing, action, occasion)
        case actions.Escalate():
            return _ask(standing, actions.Ask(decision="ask", question=action.reason), occasion)
        case actions.Stage():
            _require_audits(initiative)
            initiative, new = staging.stage(standing, action, occasion.campaign_names)
            return Plan(initiative, f"staged {new.name} in {new.project}", new_campaign=new)
        case actions.Done():
            proposal = completion.propose(
                standing,
                action.reviews,
                occasion.commits,
                occasion.integration_skipped,
                occasion.origin.id,
                occasion.now,
            )
            proposed = transitions.without_proposal(initiative).but(completion_proposal=proposal)
            return Plan(proposed, "proposed completion")
        case actions.Wait():
            return Plan(initiative, action.reason, Outcome.WAITED)


def _advance(standing: Standing, action: actions.Advance, occasion: Occasion) -> Plan:
    initiative = standing.initiative
    member, campaign = initiative.member(action.member), standing.campaigns.get(action.member)
    project = action.project or (campaign.project if campaign else None)
    if project is None:
        raise Refused(f"'{member.name}' has no campaign yet, so advancing it needs a project")
    if campaign and campaign.project != project:
        raise Refused(f"'{member.name}' works in {campaign.project}, not {project}")
    _require_free(standing, member, project, occasion)
    new = None
    if campaign is None:
        initiative, new = staging.promote(standing, member, project, occasion.campaign_names)
    return Plan(initiative, f"advanced {member.name}", new_campaign=new, advances=member.name)


def _dispatch(standing: Standing, action: actions.Dispatch, occasion: Occasion) -> Plan:
    member = standing.initiative.member(action.member) if action.member else None
    if action.member in standing.campaigns:
        raise Refused(f"'{action.member}' is a campaign, which chooses its own objectives")
    _require_free(standing, member, action.project, occasion)
    summary = f"dispatched to {action.project}: {one_line(action.objective, 200)}"
    return Plan(standing.initiative, summary, task=action)


def _require_free(
    standing: Standing, member: Member | None, project: str, occasion: Occasion
) -> None:
    staging.require_project(standing.initiative, project)
    if not occasion.by_owner:
        _require_audits(standing.initiative)
    if member and (why := eligibility.obstacle(standing, member, project)):
        raise Refused(f"'{member.name}' cannot start: {why}")
    if why := eligibility.obstacle_to_work(standing, project):
        raise Refused(f"no task can start: {why}")


def _require_audits(initiative: Initiative) -> None:
    if owed := [member.name for member in initiative.members if member.awaits_audit]:
        raise Refused(f"no work starts before {', '.join(owed)} has been audited")


def _hold(standing: Standing, action: actions.Hold, occasion: Occasion) -> Plan:
    name = action.member
    hold = Hold(member=name, until=action.until, reason=action.reason, owner=occasion.by_owner)
    held = transitions.hold(standing, hold)
    for each in standing.holds_on(name):
        if each == hold or (not hold.owner and (each.owner or each.until == hold.until)):
            return Plan(standing.initiative, f"{name} is held already", Outcome.NO_OP)
    if hold.until and not standing.unmet(hold):
        return Plan(standing.initiative, f"{', '.join(hold.until)} is met already", Outcome.NO_OP)
    if not (hold.until or hold.owner):
        raise Refused("only the owner can hold a member with no milestone to end the hold")
    if not hold.owner and any(it.rpartition(":")[0] == name for it in hold.until):
        raise Refused(f"held, {name} could never reach a milestone of its own")
    return Plan(held, f"held {name}: {hold.reason}")


def _relay(standing: Standing, action: actions.Relay, occasion: Occasion) -> Plan:
    initiative, given = standing.initiative, action.finding
    transitions.require_able(standing, action.to)
    finding = next((each for each in standing.findings if each.id == given.id), None)
    if finding is None and not given.text.strip():
        raise Refused(f"there is no finding '{given.id}'")
    if finding is None:
        fields = {"initiative": initiative.name, "from": occasion.origin, "to": action.to}
        finding = Finding.model_validate(dict(given) | fields)
    elif all(map(finding.reaches, action.to or standing.can_act)):
        return Plan(initiative, f"{finding.id} reaches them already", Outcome.NO_OP)
    else:
        finding = finding.but(
            to=tuple(dict.fromkeys((*finding.to, *action.to))) if action.to else ()
        )
    summary = f"relayed {finding.id} to {', '.join(action.to) or 'every member'}"
    return Plan(initiative, summary, findings=[finding])


def _ask(standing: Standing, action: actions.Ask, occasion: Occasion) -> Plan:
    initiative = standing.initiative
    transitions.require_able(standing, action.members)
    asked = questions.ask(initiative, action.question, action.members, occasion.now, action.choices)
    planned = Plan(asked, f"asked: {one_line(action.question, 200)}")
    if asked != initiative:
        return planned
    return replace(planned, summary="that question is open already", outcome=Outcome.NO_OP)
