"""What needs the owner and is no work item: an initiative, a campaign or a provider."""

from dataclasses import dataclass
from datetime import datetime
from typing import TypeAlias

from engine.control.campaigns.escalations import Escalated
from engine.control.campaigns.report import CampaignReport
from engine.control.initiatives.views import Attention
from engine.control.work.actions import Action
from engine.control.work.board import Entry
from engine.control.work.queue import Row
from foundry_tui import initiative_wording
from foundry_tui.history_wording import reason_of
from foundry_tui.reading.passages import GAP, Paragraph, say
from foundry_tui.screens.missions import campaign_page, initiative_page
from foundry_tui.screens.missions.initiative_page import LOOKS_DONE
from foundry_tui.screens.work.controls import CONTROLS, Offer
from foundry_tui.screens.work.summary import offered, when
from foundry_tui.styles import BAD, BOLD, MUTED, dotted
from stores.missions.initiatives import SharedQuestion
from stores.work.outages import Outage

Need: TypeAlias = Attention | Escalated | Outage

ABOUT_AN_OUTAGE = (
    say("Its work waits, and none is lost. Other providers carry on."),
    GAP,
    say("Mend the cause first, such as its login or billing. `foundry doctor` checks logins."),
)


@dataclass(frozen=True)
class NeedSummary:
    """What every kind of entry has."""

    key: str
    name: str
    reason: str
    since: datetime


def summary_of(entry: Entry) -> NeedSummary:
    match entry:
        case Row(latest=item):
            reason = entry.question if item.is_asking else reason_of(entry)
            return NeedSummary(entry.piece_id, item.project, reason, entry.since)
        case Escalated(escalation=stop):
            name, reason = entry.campaign.name, stop.question or stop.reason
            return NeedSummary(f"campaign {name}", name, reason, stop.escalated_at)
        case Attention(about=SharedQuestion() as asked, initiative=initiative):
            key = f"{initiative.source} {asked.id}"
            return NeedSummary(key, initiative.name, asked.question, entry.since)
        case Attention(initiative=initiative):
            return NeedSummary(
                f"{initiative.source} done", initiative.name, LOOKS_DONE, entry.since
            )
        case Outage():
            reason = f"Unavailable: {entry.message}"
            return NeedSummary(f"provider {entry.provider}", entry.provider, reason, entry.since)


def offers(need: Need) -> dict[Action, Offer]:
    """The keys of the controls on items, put to their nearest use."""
    answer, resume = CONTROLS[Action.DECIDE], CONTROLS[Action.RESUME]
    if isinstance(need, Attention):
        asks = isinstance(need.about, SharedQuestion)
        effect = (
            "Once, for the members you pick" if asks else "Completes it, or says what is missing"
        )
        return {Action.DECIDE: Offer(answer.key, answer.label, effect)}
    if isinstance(need, Outage):
        return {
            Action.DECIDE: Offer(answer.key, answer.label, "Says whether it works again"),
            Action.RESUME: Offer(resume.key, resume.label, "It does: its work carries on"),
        }
    found: dict[Action, Offer] = {Action.LAND: CONTROLS[Action.LAND]} if need.awaits_landing else {}
    found[Action.DECIDE] = Offer(answer.key, answer.label, "The campaign then carries on")
    if not need.escalation.question:
        found[Action.RESUME] = Offer(resume.key, resume.label, "Carries on with no decision")
    return found


def escalation_page(
    need: Escalated, report: CampaignReport, width: int, *, terse: bool
) -> list[Paragraph]:
    cycles = campaign_page.timeline(report, width)
    return [
        *campaign_page.status_lines(need.mission),
        *offered(list(offers(need).values()), terse=terse),
        GAP,
        *campaign_page.budget(report, width),
        *([GAP, *cycles] if cycles else []),
        *campaign_page.background(report),
    ]


def attention_page(need: Attention, *, terse: bool) -> list[Paragraph]:
    waiting = initiative_wording.deferred(need.initiative)
    return [
        *initiative_page.asking(need),
        *([say((waiting, MUTED), lead="  ")] if waiting else []),
        *offered(list(offers(need).values()), terse=terse),
        *initiative_page.background(need.overview),
    ]


def outage_page(outage: Outage, *, terse: bool) -> list[Paragraph]:
    kind = outage.known_kind.replace("_", " ")
    headline = dotted(("Unavailable", f"bold {BAD}"), (when(outage.since), MUTED), (kind, MUTED))
    return [
        say(headline, lead=("! ", BAD)),
        say((outage.message, BOLD), lead="  "),
        *offered(list(offers(outage).values()), terse=terse),
        GAP,
        *ABOUT_AN_OUTAGE,
    ]
