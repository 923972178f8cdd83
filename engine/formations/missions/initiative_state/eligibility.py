"""What steering may start, worked out before any agent is asked. Pure."""

from engine.formations.missions.initiative_state.snapshots import LANDED, Snapshot
from stores.missions.campaigns import CampaignStatus
from stores.missions.initiatives import Member
from stores.missions.steering import Wake
from stores.record import Record


class Eligibility(Record):
    eligible: tuple[str, ...]
    blocked: dict[str, str]
    """Every other member, with its reason."""
    active: tuple[str, ...]
    task_obstacle: str | None = None
    """Why no task can start, in any project."""


def eligibility(snapshot: Snapshot) -> Eligibility:
    reasons = {member.name: obstacle(snapshot, member) for member in snapshot.initiative.members}
    return Eligibility(
        eligible=tuple(name for name, reason in reasons.items() if reason is None),
        blocked={name: reason for name, reason in reasons.items() if reason},
        active=tuple(snapshot.active),
        task_obstacle=obstacle_to_work(snapshot, None),
    )


def obstacle(snapshot: Snapshot, member: Member, project: str | None = None) -> str | None:
    """`project` is where a candidate would work."""
    campaign = snapshot.campaigns.get(member.name)
    if ending := snapshot.ending(member):
        return ending
    if member.name in snapshot.active:
        return "in flight"
    if reason := restraint(snapshot, member):
        return reason
    if campaign and campaign.status in (CampaignStatus.PAUSED, CampaignStatus.ESCALATED):
        return f"{campaign.status}: {campaign.status_reason}"
    return obstacle_to_work(snapshot, campaign.project if campaign else project)


def restraint(snapshot: Snapshot, member: Member) -> str | None:
    """What stops a member whoever advances it."""
    for hold in snapshot.holds_on(member.name):
        until = f" until {', '.join(snapshot.unmet(hold))}" if hold.until else ""
        return f"{'owner hold' if hold.owner else 'held'}{until}: {hold.reason}"
    for question in snapshot.initiative.open_questions:
        if member.name in question.members:
            return f"open question {question.id}"
    if earlier := [name for name in member.after if not snapshot.reached(name, LANDED)]:
        return f"waits for {', '.join(earlier)} to land"
    return None


def no_free_slot(snapshot: Snapshot) -> str | None:
    used, most = len(snapshot.active), snapshot.initiative.budget.max_active_members
    return f"no free slot ({used}/{most} members active)" if used >= most else None


def obstacle_to_work(snapshot: Snapshot, project: str | None) -> str | None:
    """With no project, any free one will do."""
    initiative = snapshot.initiative
    if initiative.status.has_ended:
        return f"the initiative is {initiative.status}"
    if full := no_free_slot(snapshot):
        return full
    if not snapshot.cycles_free:
        return f"shared cycle budget spent ({initiative.budget.max_cycles})"
    wanted = [project] if project else initiative.projects
    if all(name in snapshot.busy for name in wanted):
        return f"repository busy: {', '.join(wanted)}"
    return None


def precheck(snapshot: Snapshot, wake: Wake, shown: str) -> str | None:
    """Why no agent need be paid. `shown` is a digest of all that one would be told."""
    initiative = snapshot.initiative
    if wake.operator_origin:
        return None
    if initiative.completion_proposal and initiative.completion_confirmation:
        return "the owner has confirmed its completion"
    if initiative.steering and initiative.steering.facts == shown and not wake.follow_up_of:
        return "nothing has changed since the last decision"
    return _nothing_to_decide(snapshot)


def _nothing_to_decide(snapshot: Snapshot) -> str | None:
    """No action could apply, and a settlement will ask for the next assessment."""
    options, last = eligibility(snapshot), snapshot.initiative.steering
    fresh = snapshot.findings[: len(snapshot.findings) - (last.findings_seen if last else 0)]
    relayable = any(not each.reaches(name) for each in fresh for name in snapshot.can_act)
    decided = len(snapshot.initiative.owner_decisions) > (last.decisions_seen if last else 0)
    if options.eligible or not options.task_obstacle or not options.active or relayable or decided:
        return None
    return f"nothing can start ({options.task_obstacle}); waiting for {', '.join(options.active)}"
