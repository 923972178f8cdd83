"""What belonging to an initiative means for one piece of work."""

from collections.abc import Sequence

from engine.formations.missions.initiative_state import eligibility, snapshots
from engine.formations.missions.initiative_state.snapshots import Snapshot
from stores.database import Tx
from stores.errors import Refused
from stores.missions.campaigns import Campaign, StageProviders
from stores.missions.findings import INTEGRATION, Finding
from stores.missions.initiatives import Briefing
from stores.record import Record
from stores.text import shorten

_BYTES_OF_FINDINGS = 6000
_LONGEST_FINDING = 1200


class Membership(Record):
    briefing: Briefing
    providers: StageProviders
    pairing: int | None = None
    cycles_left: int
    restraint: str | None = None
    steered: bool = False

    def governing(self, campaign: Campaign) -> Campaign:
        """The campaign as its planning must see it."""
        most = min(campaign.budget.max_cycles, campaign.cycles_completed + self.cycles_left)
        return campaign.but(providers=self.providers, budget=campaign.budget.but(max_cycles=most))


def membership(tx: Tx, campaign: Campaign) -> Membership | None:
    if campaign.initiative is None:
        return None
    snapshot = snapshots.read(tx, campaign.initiative)
    pairing, providers = providers_for(snapshot, campaign)
    return Membership(
        briefing=briefing(snapshot, campaign.name),
        providers=providers,
        pairing=pairing,
        cycles_left=snapshot.cycles_left,
        restraint=eligibility.restraint(snapshot, snapshot.initiative.member(campaign.name)),
        steered=snapshot.initiative.steering_enabled,
    )


def former_of(tx: Tx, campaign: Campaign) -> str | None:
    """The provider of its next planning run."""
    found = membership(tx, campaign)
    return (found.governing(campaign) if found else campaign).provider_of("formation")


def require_admission(tx: Tx, campaign: Campaign) -> None:
    """For the owner's own advance. A spent budget still lets planning find the mission done."""
    if campaign.initiative:
        snapshot = snapshots.read(tx, campaign.initiative)
        member = snapshot.initiative.member(campaign.name)
        if why := eligibility.restraint(snapshot, member) or eligibility.no_free_slot(snapshot):
            raise Refused(f"'{campaign.name}' cannot advance in '{campaign.initiative}': {why}")


def providers_for(
    snapshot: Snapshot, campaign: Campaign | None = None
) -> tuple[int | None, StageProviders]:
    """Pairings take turns by cycle, except that unlanded work keeps the pairing it began with."""
    initiative = snapshot.initiative
    pairings, turn = initiative.provider_pairings, None
    if pairings:
        kept = campaign.pairing if campaign and campaign.unmerged_ref else None
        turn = (snapshot.cycles_used if kept is None else kept) % len(pairings)
    fallback = (campaign and campaign.agent_provider) or initiative.agent_provider
    chosen = dict.fromkeys(StageProviders.model_fields, fallback) | initiative.providers.to_json()
    chosen |= {} if turn is None else pairings[turn].to_json()
    chosen |= campaign.providers.to_json() if campaign else {}
    return turn, StageProviders.model_validate(chosen)


def briefing(snapshot: Snapshot, member: str | None) -> Briefing:
    """A gate's failure is left out once the gate has a newer result."""
    initiative = snapshot.initiative
    failing = {it.finding_id for it in initiative.integration_results if not it.passed}
    current = (it for it in snapshot.findings if it.origin.kind != INTEGRATION or it.id in failing)
    lines = bounded([finding for finding in current if finding.awaits(member)])
    return Briefing(
        name=initiative.name,
        member=member,
        outcome=initiative.outcome,
        brief=initiative.brief,
        finding_ids=tuple(lines),
        findings="\n".join(lines.values()),
    )


def bounded(findings: Sequence[Finding], room: int = _BYTES_OF_FINDINGS) -> dict[str, str]:
    """A line for each of the first that fit, by id. The rest are not shown, so not consumed."""
    lines = {}
    for finding in findings:
        refs = f" (see {', '.join(finding.refs)})" if finding.refs else ""
        said = shorten(finding.text, _LONGEST_FINDING) + shorten(refs, 240)
        line = f"- {finding.id}, {finding.kind}: {said}".replace("\n", "\n  ")
        if (room := room - len(line.encode())) < 0:
            break
        lines[finding.id] = line
    return lines
