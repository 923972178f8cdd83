"""Reading campaigns."""

import shlex
from dataclasses import dataclass

from engine.formations.missions.campaigns import transitions as campaign_transitions
from engine.formations.missions.campaigns.transitions import CampaignControl
from engine.formations.missions.initiative_state.questions import asked_by
from stores import events
from stores.database import Tx
from stores.events import Event
from stores.missions import campaigns
from stores.missions.campaigns import Campaign, CampaignStatus
from stores.record import Json, Record
from stores.store import Store
from stores.work import sessions
from stores.work.items import ItemFilter, Section, WorkItem

__all__ = ["CampaignControl", "Mission", "Option", "listing", "mission", "missions", "refusal"]

refusal = campaign_transitions.refusal

_EFFECTS = {
    CampaignControl.ADVANCE: ("", "form the next objective and run it"),
    CampaignControl.DECIDE: (' --decision "<text>"', "record a binding decision"),
    CampaignControl.RESUME: ("", "return to active; advance continues it"),
    CampaignControl.PAUSE: ("", "start no further cycle"),
    CampaignControl.COMPLETE: (
        ' --reason "<text>"',
        "close it: your own evidence shows that it shipped",
    ),
    CampaignControl.CANCEL: (' --reason "<text>"', "stop it for good"),
}


class Option(Record):
    control: CampaignControl
    command: str
    effect: str


@dataclass(frozen=True)
class Mission:
    campaign: Campaign
    items: list[WorkItem]
    """Its cycles and its planning runs, in the queue's reading order."""
    spent: float

    @property
    def cycles(self) -> list[WorkItem]:
        return [item for item in self.items if item.cycle]

    @property
    def in_flight(self) -> WorkItem | None:
        return next((item for item in self.items if item.state.is_live), None)

    @property
    def needs_cycles(self) -> bool:
        """It cannot return to active without more."""
        return campaign_transitions.needs_cycles(self.campaign)

    @property
    def needs_money(self) -> bool:
        return self.campaign.out_of_money(self.spent)

    @property
    def options(self) -> list[Option]:
        campaign = self.campaign
        more = " --add-cycles <n>" * self.needs_cycles + " --add-usd <n>" * self.needs_money
        extends = {
            CampaignControl.RESUME,
            *([CampaignControl.DECIDE] if campaign.open_escalation else []),
        }
        pointless = (
            CampaignControl.PAUSE
            if campaign.status in (CampaignStatus.PAUSED, CampaignStatus.ESCALATED)
            else None
        )
        return [
            Option(
                control=control,
                command=f"foundry campaign {control} {shlex.quote(campaign.name)}{arguments}"
                + more * (control in extends),
                effect=effect,
            )
            for control, (arguments, effect) in _EFFECTS.items()
            if control is not pointless
            and not (campaign.status.has_ended or refusal(campaign, control))
        ]

    def to_output(self) -> Json:
        return self.campaign.to_output() | {
            "spent_usd": self.spent,
            "owner_options": [option.to_output() for option in self.options],
            "cycles": [item.to_output() for item in self.cycles],
        }

    def to_brief_output(self) -> Json:
        whole = self.to_output()
        keys = ("name", "project", "status", "cycles_completed", "cycles_landed", "open_escalation")
        still_open = [item.id for item in self.cycles if item.state.section is Section.OPEN]
        return {
            **{key: whole[key] for key in (*keys, "spent_usd", "owner_options") if key in whole},
            "max_cycles": self.campaign.budget.max_cycles,
            **({"open_cycles": still_open} if still_open else {}),
        }


async def mission(store: Store, name: str) -> Mission:
    return await store.db.read(lambda tx: mission_of(tx, campaigns.get(tx, name)))


async def missions(store: Store, status: CampaignStatus | None = None) -> list[Mission]:
    return await store.db.read(
        lambda tx: [mission_of(tx, it) for it in campaigns.by_name(tx, status)]
    )


async def listing(store: Store) -> list[Campaign]:
    """Without their items, which are most of the cost of reading one."""
    return await store.db.read(lambda tx: campaigns.by_name(tx, None))


def mission_of(tx: Tx, campaign: Campaign) -> Mission:
    found = campaigns.items_of(tx, campaign.name, *Section)
    return Mission(campaign, found, sessions.usd_of_campaign(tx, campaign.name))


def decisions_of(tx: Tx, found: Mission) -> list[Event]:
    """Each `campaign_advance_completed`, oldest first, with its reasoning and gate results."""
    planning = (item for item in found.items if not item.cycle)
    logged = [
        one for it in planning for one in events.of_item(tx, it.id, ["campaign_advance_completed"])
    ]
    return [one.event for one in sorted(logged, key=lambda one: one.seq)]


def escalated_among(tx: Tx, only: ItemFilter) -> list[Mission]:
    def is_wanted(campaign: Campaign) -> bool:
        escalation = campaign.open_escalation
        sources = (f"campaign:{campaign.name}", f"initiative:{campaign.initiative}")
        return (
            asked_by(campaign) is None  # Or else its initiative asks for it.
            and only.project in (None, campaign.project)
            and (only.source is None or only.source.key in sources)
            and not (only.since and escalation and escalation.escalated_at < only.since)
        )

    escalated = filter(is_wanted, campaigns.by_name(tx, CampaignStatus.ESCALATED))
    return [mission_of(tx, each) for each in escalated]
