"""Everything that the rules need to know about an initiative, from one snapshot."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from stores.database import Tx
from stores.missions import campaigns, findings, initiatives
from stores.missions.campaigns import Campaign, CampaignStatus
from stores.missions.findings import Finding
from stores.missions.initiatives import Initiative, IntentState, Member, MemberHold, milestone_key
from stores.settings.registry import Registry
from stores.text import digest
from stores.work import items
from stores.work.items import Kind, Section, State, WorkItem

LANDED, COMPLETED = "landed", "completed"
"""The milestones that Foundry records itself."""

_NOT_FACTS = {
    *("status", "member_activity_at", "steering", "wake", "waits_for_projects"),
    *("steering_enabled", "integration_results", "completion_proposal"),
}


def own_project(name: str) -> str:
    """The project of an initiative's own items. No repository has it, so they take turns."""
    return f"initiative:{name}"


@dataclass(frozen=True)
class Snapshot:
    initiative: Initiative
    campaigns: Mapping[str, Campaign] = field(default_factory=dict)
    """By member."""
    findings: Sequence[Finding] = ()
    """Newest first."""
    work: Sequence[WorkItem] = ()
    """Its planning runs, cycles and tasks that are queued or have yet to clean up."""
    busy: Collection[str] = ()
    """Its projects whose repositories are in use, or are about to be."""

    def but(self, **changes: object) -> "Snapshot":
        return replace(self, initiative=self.initiative.but(**changes))

    @property
    def cycles_used(self) -> int:
        cycles = sum(campaign.cycles_completed for campaign in self.campaigns.values())
        return cycles + len(self.initiative.task_dispatches)

    @property
    def cycles_left(self) -> int:
        return max(0, self.initiative.budget.max_cycles - self.cycles_used)

    @property
    def cycles_free(self) -> int:
        """A planning run that is under way has a claim on one."""
        planning = {item.campaign for item in self.work if item.kind is Kind.WORKFLOW}
        cycling = {item.campaign for item in self.work if item.cycle}
        return max(0, self.cycles_left - len((planning - cycling) & set(self.active)))

    @property
    def active(self) -> list[str]:
        """Whoever uses a slot: members by name, and tasks of no member by their id."""
        tasks = {task.work_item: task.member for task in self.initiative.task_dispatches}
        names = [
            item.campaign or tasks.get(item.id) or item.id
            for item in self.work
            if (item.cycle and item.state is State.RUNNING) or not self._has_ended(item.campaign)
        ]
        return list(dict.fromkeys(names))

    @property
    def can_act(self) -> list[str]:
        return [member.name for member in self.initiative.members if not self.ending(member)]

    def ending(self, member: Member) -> str | None:
        """Why no more work is wanted of it."""
        campaign = self.campaigns.get(member.name)
        if member.intent_state == IntentState.WITHDRAWN:
            return "withdrawn"
        if campaign:
            return campaign.status if campaign.status.has_ended else None
        if member.intent_ref in self.initiative.close_proposals:
            return "realised"
        if member.intent_state == IntentState.COMPLETED or self._recorded(member.name, COMPLETED):
            return COMPLETED
        return (
            CampaignStatus.CANCELLED if self.initiative.status is CampaignStatus.CANCELLED else None
        )

    def reached(self, name: str, milestone: str) -> bool:
        """A milestone of the owner's own naming is reached only when they record it."""
        milestone = milestone_key(milestone)
        if self._recorded(name, milestone) or milestone not in (LANDED, COMPLETED):
            return self._recorded(name, milestone)
        campaign = self.campaigns.get(name)
        landed = milestone == LANDED and campaign is not None and campaign.cycles_landed > 0
        return landed or self.ending(self.initiative.member(name)) not in (
            None,
            CampaignStatus.CANCELLED,
        )

    def unmet(self, hold: MemberHold) -> list[str]:
        return [each for each in hold.until if not self.reached(*each.rsplit(":", 1))]

    def holds_on(self, name: str) -> list[MemberHold]:
        """Those in force, the owner's first."""
        holds = sorted(self.initiative.holds, key=lambda hold: not hold.owner)
        return [it for it in holds if it.member == name and (not it.until or self.unmet(it))]

    @property
    def unfinished_intent(self) -> list[str]:
        return [
            member.name
            for member in self.initiative.members
            if member.intent_state == IntentState.APPROVED
            and member.intent_ref not in self.initiative.close_proposals
            and not self.reached(member.name, COMPLETED)
        ]

    @property
    def facts(self) -> str:
        """Changes whenever a decision that was made on this snapshot may no longer be right."""
        return digest(
            self.initiative.model_dump_json(exclude=_NOT_FACTS)
            + "".join(record.to_text() for record in (*self.campaigns.values(), *self.findings))
            + repr(self.active)
        )

    @property
    def policy(self) -> str:
        """What a completion proposal rests on, besides the trunks."""
        rests_on = {"outcome", "done_evidence", "brief", "owner_decisions", "intent_revision"}
        members = [member.name for member in self.initiative.members]
        return digest(
            self.initiative.model_dump_json(include=rests_on)
            + repr([members, self.cycles_used, len(self.initiative.open_questions)])
            + repr([len(campaign.owner_decisions) for campaign in self.campaigns.values()])
        )

    def _recorded(self, name: str, milestone: str) -> bool:
        return any(it.key == (name, milestone) for it in self.initiative.milestones)

    def _has_ended(self, campaign: str | None) -> bool:
        return campaign in self.campaigns and self.campaigns[str(campaign)].status.has_ended


def read(tx: Tx, name: str, registry: Registry | None = None) -> Snapshot:
    """Without a registry, no project counts as busy."""
    initiative = initiatives.get(tx, name)
    found = (campaigns.find(tx, it.name) for it in initiative.members if it.kind == "campaign")
    members = {campaign.name: campaign for campaign in found if campaign}
    occupying = [item for item in items.occupying(tx) if item.project != own_project(name)]
    queued = [it for it in items.in_section(tx, Section.QUEUED) if it.project != own_project(name)]
    work = [
        item
        for item in (*occupying, *queued)
        if item.campaign in members or item.source == initiative.source
    ]
    in_use = [*occupying, *(item for item in work if item.state is State.QUEUED)]
    busy = _busy(initiative.projects, in_use, registry) if registry else []
    return Snapshot(initiative, members, findings.of_initiative(tx, name), work, busy)


def own_items(tx: Tx, name: str) -> list[WorkItem]:
    """Its assessments and closures that are under way, the running one first."""
    live = (*items.occupying(tx), *items.in_section(tx, Section.QUEUED))
    return [item for item in live if item.project == own_project(name)]


def _busy(projects: Sequence[str], in_use: Sequence[WorkItem], registry: Registry) -> list[str]:
    repository = registry.repositories
    taken = {
        repository.get(project, project)
        for item in in_use
        if not item.aside
        for project in (item.project, *item.reserved_projects)
    }
    return [project for project in projects if repository.get(project, project) in taken]
