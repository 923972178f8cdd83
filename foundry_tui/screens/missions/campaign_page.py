"""A campaign in words: where it stands, what it has used, and why it went as it did."""

from collections.abc import Sequence

from textual.content import Content

from engine.control.campaigns import missions
from engine.control.campaigns.missions import CampaignControl, Mission
from engine.control.campaigns.report import CampaignReport
from foundry_tui.costs import bar, cap, cost, doubts
from foundry_tui.reading.passages import GAP, Paragraph, quote, say
from foundry_tui.screens.projects.welcome import next_step
from foundry_tui.screens.work.summary import last_output, when
from foundry_tui.styles import (
    ASKS,
    BAD,
    BOLD,
    CAUTION,
    GOOD,
    KEY,
    LIVE,
    MUTED,
    STATE_STYLES,
    column,
    dotted,
    flat,
    short_ids,
    spread,
    state_mark,
    styled,
    tick,
)
from stores.missions.campaigns import Campaign, CampaignStatus
from stores.missions.initiatives import Initiative
from stores.text import shorten
from stores.work.items import State, WorkItem

_VERDICT = 9
_ROOM_FOR_THE_OBJECTIVE = 30
_UNLANDED = {
    "defect": ("✗", "defect", BAD),
    "remainder": ("◆", "partial", CAUTION),
    "blocked_on_decision": ("?", "asked", STATE_STYLES[State.NEEDS_DECISION]),
    "runner_error": ("✗", "failed", BAD),
    "complete": ("◆", "unlanded", CAUTION),
}
_STATUSES = {
    CampaignStatus.ESCALATED: ("?", ASKS),
    CampaignStatus.ACTIVE: ("●", LIVE),
    CampaignStatus.PAUSED: ("‖", CAUTION),
    CampaignStatus.STAGED: ("○", MUTED),
    CampaignStatus.COMPLETED: ("✓", GOOD),
    CampaignStatus.CANCELLED: ("–", MUTED),
}
_DECISIONS = {"advance": LIVE, "escalate": ASKS, "done": GOOD}
_LONGEST = 2000
_ROOMY, _ROOM_FOR_THE_PROJECT = 36, 44
NO_CAMPAIGNS = (
    say(("A campaign works towards a mission, one task at a time.", BOLD)),
    GAP,
    say("You say what should become true, what would prove it, and what it may spend."),
    say(
        "Each cycle, an agent looks at trunk and picks the next task, which is gated and reviewed."
    ),
    say("It stops when the evidence holds, the budget is spent, or it needs your decision."),
    GAP,
    next_step("N", "Start a campaign"),
    next_step("U", "Run a bucket of written units"),
    next_step("W", "Run a workflow"),
)


def cycles_of(report: CampaignReport) -> list[WorkItem]:
    return sorted(report.mission.cycles, key=lambda item: item.cycle or 0)


def cycle_line(item: WorkItem, report: CampaignReport, width: int) -> Content:
    about = flat(item.objective) if width >= _ROOM_FOR_THE_OBJECTIVE else ""
    digits = len(str(report.mission.campaign.cycles_completed))
    left = styled((f"{item.cycle:>{digits}} ", MUTED), _verdict(item), about)
    return spread(left, cost(report.of_item(item.id)), width)


def _verdict(item: WorkItem) -> Content:
    """A cycle that a later one carried forward is `cancelled`, which is not what came of it."""
    if item.state is not State.LANDED and item.outcome.verdict in _UNLANDED:
        mark, word, style = _UNLANDED[item.outcome.verdict]
        return styled((f"{mark} ", style), column(word, _VERDICT, style))
    if item.parked:
        return styled(state_mark(State.QUEUED), " ", column("waiting", _VERDICT, MUTED))
    word = "stopped" if item.state is State.CANCELLED else item.state
    style = STATE_STYLES.get(item.state, MUTED)
    return styled(state_mark(item.state), " ", column(word, _VERDICT, style))


def urgency(mission: Campaign | Initiative) -> int:
    return list(_STATUSES).index(mission.status)


def status_mark(status: CampaignStatus) -> Content:
    return styled(_STATUSES[status])


def status_word(status: CampaignStatus) -> Content:
    return styled((status, _STATUSES[status][1]))


def campaign_line(campaign: Campaign, width: int) -> Content:
    used = (f" {campaign.cycles_completed}/{campaign.budget.max_cycles}", MUTED)
    status = styled(status_word(campaign.status), used)
    indent = "  " * bool(campaign.initiative)
    if width >= _ROOM_FOR_THE_PROJECT:
        room = width // 3 - len(indent)
        name = styled(column(campaign.name, room), (f" {flat(campaign.project)}", MUTED))
    else:
        name = styled(flat(campaign.name))
    return spread(styled(indent, status_mark(campaign.status), " ", name), status, width)


def title(campaign: Campaign) -> Content:
    return dotted(flat(campaign.name), flat(campaign.project))


def whole(report: CampaignReport, width: int) -> list[Paragraph]:
    return [*status_lines(report.mission), GAP, *budget(report, width), *background(report)]


def status_lines(mission: Mission) -> list[Paragraph]:
    campaign, escalation = mission.campaign, mission.campaign.open_escalation
    status = (campaign.status.capitalize(), f"bold {_STATUSES[campaign.status][1]}")
    since = (when(escalation.escalated_at) if escalation else "", MUTED)
    said = [say(dotted(status, since), lead=status_mark(campaign.status) + " ")]
    if why := (escalation and escalation.question) or campaign.status_reason:
        said.append(say((short_ids(shorten(why, _LONGEST)), BOLD), lead="  "))
    for number, choice in enumerate(escalation.choices if escalation else (), start=1):
        said.append(say(choice, lead=(f"    {number}  ", MUTED)))
    if item := mission.in_flight:
        doing = (
            f"Cycle {item.cycle}: {flat(item.objective)}" if item.cycle else "Deciding what is next"
        )
        waits = item.parked or item.started_at is None
        said.append(say(doing, (f"\n{short_ids(item.reason)}" * waits, MUTED), lead="  "))
    elif not missions.refusal(campaign, missions.CampaignControl.ADVANCE):
        said.append(say(("Nothing is in flight. ", MUTED), ("s", KEY), " advances it.", lead="  "))
    return said


def timeline(report: CampaignReport, width: int) -> list[Paragraph]:
    return [Paragraph(cycle_line(item, report, width), wraps=False) for item in cycles_of(report)]


def budget(report: CampaignReport, width: int) -> list[Paragraph]:
    mission, campaign, roomy = report.mission, report.mission.campaign, width >= _ROOMY
    length = min(20, width // 4) if roomy else 5
    used, most = campaign.cycles_completed, campaign.budget.max_cycles
    cycles = bar(used, most, length, CAUTION if campaign.out_of_cycles else LIVE)
    landed = (f"{campaign.cycles_landed} landed" * roomy, MUTED)
    if (limit := campaign.budget.max_usd) is None:
        money = styled(cost(report.total), (", no cap", MUTED))
    else:
        spent = bar(mission.spent, limit, length, CAUTION if mission.needs_money else LIVE)
        money = styled(spent, " ", cost(report.total), f" of {cap(limit)}")
    return [
        say(cycles, " ", dotted(f"{used}/{most}", landed), lead=column("Cycles", 7, MUTED)),
        say(dotted(money, (doubts(report.total), MUTED)), lead=column("Cost", 7, MUTED)),
    ]


def background(report: CampaignReport) -> list[Paragraph]:
    campaign = report.mission.campaign
    return [
        *part("Mission", [quote(campaign.mission)]),
        *part("Done when", _done_evidence(report)),
        *part("Ask when", [quote(rule, lead="· ") for rule in campaign.escalation]),
        *part("Your decisions", _owner_decisions(campaign)),
        *part("Reasoning, latest first", _reasoning(report)),
    ]


def part(heading: str, paragraphs: Sequence[Paragraph]) -> list[Paragraph]:
    return [GAP, say((heading, BOLD)), *paragraphs] if paragraphs else []


def _done_evidence(report: CampaignReport) -> list[Paragraph]:
    results = {gate.command: gate for gate in report.done_gates}
    said = []
    for evidence in report.mission.campaign.done_evidence:
        if evidence.statement:
            said.append(quote(evidence.statement, lead=("· ", MUTED)))
            continue
        gate = results.get(str(evidence.command))
        verdict = "not run yet" if gate is None else "passes" if gate.passed else "fails"
        note = (f"  {verdict}{'' if evidence.is_required else ', advisory'}", MUTED)
        mark = styled(("○", MUTED)) if gate is None else tick(gate.passed)
        said.append(say(str(evidence.command), note, lead=mark + " "))
        if gate and not gate.passed and gate.output.strip():
            said.append(last_output(gate, indent=2))
    return said


def _owner_decisions(campaign: Campaign) -> list[Paragraph]:
    said = []
    for each in campaign.owner_decisions:
        asked = f"Asked: {shorten(each.question, _LONGEST)}" if each.question else ""
        record = dotted(*((it, MUTED) for it in (each.authorized_by, when(each.decided_at), asked)))
        said += [quote(each.decision, lead=("· ", MUTED)), say(record, lead="  ")]
    return said


def _reasoning(report: CampaignReport) -> list[Paragraph]:
    said = []
    for event in reversed(report.decisions):
        decision = event.payload["decision"]
        word = (decision.replace("_", " "), _DECISIONS.get(decision, MUTED))
        said += [
            say(dotted(word, (when(event.occurred_at), MUTED))),
            say(short_ids(shorten(event.payload["reason"], _LONGEST)), lead="  "),
        ]
    return said


def obstacle_to(control: CampaignControl, mission: Mission) -> str | None:
    campaign = mission.campaign
    if any(option.control is control for option in mission.options):
        return None
    return missions.refusal(campaign, control) or f"{campaign.name} is already {campaign.status}."
