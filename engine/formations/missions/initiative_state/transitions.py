"""How an initiative's record can change. Each is a pure function that returns it or refuses."""

from collections.abc import Sequence

from engine.formations.missions.initiative_state import questions
from engine.formations.missions.initiative_state.snapshots import Snapshot
from stores.errors import InvalidInput, Refused
from stores.missions.campaigns import CampaignStatus
from stores.missions.initiatives import Initiative, Member, MemberHold, Milestone
from stores.missions.steering import Wake


def require_open(initiative: Initiative) -> None:
    if initiative.status.has_ended:
        raise Refused(f"initiative '{initiative.name}' is {initiative.status}")


def require_able(snapshot: Snapshot, names: Sequence[str]) -> None:
    endings = {name: snapshot.ending(snapshot.initiative.member(name)) for name in names}
    if ended := [f"'{name}' is {ending}" for name, ending in endings.items() if ending]:
        raise Refused(f"member {' and '.join(ended)}, and can no longer act")


def settled(snapshot: Snapshot) -> Initiative:
    """With all that follows from the rest: its questions, its status, and a lapsed proposal."""
    initiative = questions.gathered(snapshot)
    if initiative.status.has_ended:
        return initiative.but(wake=None, waits_for_projects=())
    proposal = initiative.completion_proposal
    if proposal and proposal.policy != Snapshot(initiative, snapshot.campaigns).policy:
        initiative = without_proposal(initiative)
    advanced = any(it.status is not CampaignStatus.STAGED for it in snapshot.campaigns.values())
    begun = initiative.steering_enabled or snapshot.cycles_used or advanced
    calm = CampaignStatus.ACTIVE if begun else CampaignStatus.STAGED
    return initiative.but(status=CampaignStatus.ESCALATED if initiative.open_questions else calm)


def without_proposal(initiative: Initiative) -> Initiative:
    return initiative.but(completion_proposal=None, completion_confirmation=None)


def woken(initiative: Initiative, wake: Wake) -> Initiative:
    """Requests that arrive before the assessment starts are one request."""
    if not initiative.steering_enabled:
        return initiative
    earlier = initiative.wake.to_json() if initiative.wake else {}
    return initiative.but(wake=Wake.model_validate(earlier | wake.to_json()))


def hold(snapshot: Snapshot, new: MemberHold) -> Initiative:
    """The owner's and steering's holds are kept apart, so neither can replace the other."""
    initiative = snapshot.initiative
    require_able(snapshot, [new.member])
    for condition in new.until:
        member, _, milestone = condition.rpartition(":")
        if not (member and milestone):
            raise InvalidInput(f"'{condition}' is not MEMBER:MILESTONE")
        initiative.member(member)
    others = (it for it in initiative.holds if (it.member, it.owner) != (new.member, new.owner))
    return initiative.but(holds=(*others, new))


def release(initiative: Initiative, member: str) -> Initiative:
    initiative.member(member)
    return initiative.but(holds=tuple(it for it in initiative.holds if it.member != member))


def reach(initiative: Initiative, milestone: Milestone) -> Initiative:
    initiative.member(milestone.member)
    others = (it for it in initiative.milestones if it.key != milestone.key)
    return initiative.but(milestones=(*others, milestone))


def with_member(initiative: Initiative, member: Member) -> Initiative:
    """In the place of the one with its name, or else last."""
    members = {each.name: each for each in (*initiative.members, member)}
    return initiative.but(members=tuple(members.values()))
