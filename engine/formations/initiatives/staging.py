"""Giving an initiative a new campaign. Pure."""

from collections.abc import Collection

from engine.formations.initiative_state import transitions
from engine.formations.initiative_state.standing import Standing
from engine.formations.initiatives.actions import Stage
from stores.campaign import Budget, Campaign, Definition, Evidence
from stores.errors import Refused
from stores.initiative import Initiative, Member

MOST_UNUSED = 3
"""A campaign that runs no cycle costs no budget, so without this steering could stage for ever."""


def require_project(initiative: Initiative, project: str) -> None:
    if project not in initiative.projects:
        raise Refused(f"'{project}' is not one of its projects ({', '.join(initiative.projects)})")


def promote(
    standing: Standing, member: Member, project: str, taken: Collection[str]
) -> tuple[Initiative, Campaign]:
    """A candidate's description is its campaign's mission, and its evidence."""
    mission = member.description or member.name
    definition = Definition(
        name=member.name,
        project=project,
        mission=mission,
        done_evidence=(Evidence(kind="review", statement=mission),),
        intent_refs=(member.intent_ref,) if member.intent_ref else (),
        budget=Budget(max_cycles=standing.cycles_left),
    )
    return _join(standing, member, definition, taken)


def stage(standing: Standing, action: Stage, taken: Collection[str]) -> tuple[Initiative, Campaign]:
    initiative, definition = standing.initiative, action.campaign
    require_project(initiative, definition.project)
    for key in definition.unknown_keys():
        raise Refused(f"a campaign has no key '{key}'")
    if not standing.cycles_free:
        raise Refused(f"shared cycle budget spent ({initiative.budget.max_cycles})")
    if action.member:
        transitions.require_able(standing, [action.member])
        member = initiative.member(action.member)
        if member.name in (*standing.campaigns, *standing.active):
            raise Refused(f"'{member.name}' has work of its own already")
        return _join(standing, member, definition.but(name=member.name), taken)
    unused = [
        it.name
        for it in initiative.members
        if it.staged_by_steering and not standing.campaigns[it.name].cycles_completed
    ]
    if len(unused) >= MOST_UNUSED:
        raise Refused(f"{', '.join(unused)} were staged and have run no cycle; ask the owner")
    if any(it.name == definition.name for it in initiative.members):
        raise Refused(f"'{definition.name}' is a member already")
    after = tuple(initiative.member(name).name for name in definition.after)
    member = Member(name=definition.name, after=after, staged_by_steering=True)
    return _join(standing, member, definition, taken)


def _join(
    standing: Standing, member: Member, definition: Definition, taken: Collection[str]
) -> tuple[Initiative, Campaign]:
    initiative = standing.initiative
    if definition.name in taken:
        raise Refused(f"a campaign named '{definition.name}' exists already")
    given = {name: getattr(definition, name) for name in Definition.model_fields}
    most = min(definition.budget.max_cycles, standing.cycles_left)
    campaign = Campaign(**given).but(
        budget=definition.budget.but(max_cycles=most),
        authorized_by=initiative.authorized_by,
        owner_decisions=initiative.decisions_for(member.name),
        initiative=initiative.name,
    )
    return transitions.with_member(initiative, member.but(kind="campaign")), campaign
