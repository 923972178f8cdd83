"""An initiative in words: what it needs, what each member waits on, and the evidence so far."""

from textual.content import Content

from engine.control.initiatives.views import Attention, MemberView, Overview, needs_of
from foundry_tui import initiative_wording as words
from foundry_tui.costs import bar, cost, doubts
from foundry_tui.reading.passages import GAP, Paragraph, quote, say
from foundry_tui.screens.missions.campaign_page import part, status_mark, status_word
from foundry_tui.screens.work.summary import when
from foundry_tui.styles import (
    ASKS,
    BAD,
    BOLD,
    CAUTION,
    GOOD,
    KEY,
    LIVE,
    MUTED,
    column,
    dotted,
    flat,
    short_ids,
    spread,
    styled,
    tick,
)
from stores.missions.campaigns import CampaignStatus
from stores.missions.findings import FindingKind
from stores.missions.initiatives import CompletionProposal, Initiative
from stores.missions.steering import SteeringResult
from stores.text import keep_end, shorten

LOOKS_DONE = "Looks done. Confirm it?"
_MARKS = {
    "working": ("●", LIVE),
    "escalated": ("?", ASKS),
    "paused": ("‖", CAUTION),
    "completed": ("✓", GOOD),
    "realised": ("✓", GOOD),
    "cancelled": ("–", MUTED),
    "withdrawn": ("–", MUTED),
}
_OUTCOMES = {
    SteeringResult.APPLIED: LIVE,
    SteeringResult.REJECTED: CAUTION,
    SteeringResult.FAILED: BAD,
}
_LONGEST, _MOST_FINDINGS = 600, 12


def title(initiative: Initiative) -> Content:
    return dotted(flat(initiative.name), flat(", ".join(initiative.projects)))


def initiative_line(initiative: Initiative, width: int) -> Content:
    status = status_word(initiative.status)
    if initiative.completion_proposal and not initiative.status.has_ended:
        status = styled(("to confirm", ASKS))
    name = styled(status_mark(initiative.status), " ", (flat(initiative.name), BOLD))
    return spread(name, status, width)


def member_line(member: MemberView, width: int) -> Content:
    note = flat(_waits_on(member) or member.status).partition(": ")[0]
    return spread(styled(_mark(member), " ", flat(member.name)), styled((note, MUTED)), width)


def whole(seen: Overview, width: int) -> list[Paragraph]:
    needs = [each for need in needs_of(seen) for each in (GAP, *asking(need))]
    more = [say((it, MUTED), lead="  ") for it in [words.deferred(seen.initiative)] if it]
    return [*_status_lines(seen), *needs, *more, GAP, *_budget(seen, width), *background(seen)]


def asking(need: Attention) -> list[Paragraph]:
    about, since = need.about, (when(need.since), MUTED)
    if isinstance(about, CompletionProposal):
        said = [say(dotted((LOOKS_DONE, BOLD), since), lead=("? ", ASKS))]
        if need.initiative.completion_confirmation and (failure := need.overview.failure):
            said.append(quote(f"Closing it failed: {failure.reason}", BAD, lead="  "))
        return said
    return [
        say((shorten(about.question, 2000), BOLD), lead=("? ", ASKS)),
        *(say(choice, lead=(f"    {n}  ", MUTED)) for n, choice in enumerate(about.choices, 1)),
        say(dotted((f"for {words.askers(about)}", MUTED), since), lead="  "),
    ]


def background(seen: Overview) -> list[Paragraph]:
    initiative = seen.initiative
    decisions = [
        say(
            shorten(it.decision, _LONGEST),
            (f"\n{', '.join(it.members)}".rstrip(), MUTED),
            lead="· ",
        )
        for it in initiative.owner_decisions
    ]
    receipts = [
        say(it.intent_ref, (f"  {it.state}", MUTED), lead="· ")
        for it in initiative.completion_receipts
    ]
    evidence = [*part("Integration", _gates(initiative)), *part("Done when", _reviews(initiative))]
    members = part("Members", [*map(_member, seen.members)])
    return [
        *part("Outcome", [quote(initiative.outcome)]),
        *([*evidence, *members] if initiative.completion_proposal else [*members, *evidence]),
        *part("Tracker receipts", receipts),
        *part("Findings, latest first", _findings(seen)),
        *part("Your decisions", decisions),
        *part("Steering, latest first", _steering(seen)),
    ]


def _status_lines(seen: Overview) -> list[Paragraph]:
    initiative = seen.initiative
    mode = "steered" if initiative.steering_enabled else "not steered"
    headline = dotted((f"Initiative, {initiative.status}", BOLD), (mode, MUTED))
    said = [say(headline, lead=status_mark(initiative.status) + " ")]
    if initiative.status_reason:
        said.append(quote(initiative.status_reason, lead="  "))
    elif item := seen.in_flight:
        doing = "Closing it" if seen.is_closing else "Deciding what is next"
        waits = item.parked or item.started_at is None
        said.append(say(doing, (f"\n{short_ids(item.reason)}" * waits, MUTED), lead="  "))
    elif not (seen.standing.active or initiative.wake or needs_of(seen)):
        said.append(say(("Nothing is in flight. ", MUTED), ("s", KEY), " assesses it.", lead="  "))
    return said


def _budget(seen: Overview, width: int) -> list[Paragraph]:
    snapshot, budget = seen.standing, seen.initiative.budget
    used, style = snapshot.cycles_used, LIVE if snapshot.cycles_left else CAUTION
    cycles = bar(used, budget.max_cycles, min(20, width // 4), style)
    active = f"{len(snapshot.active)} of {budget.max_active_members} members"
    return [
        say(cycles, f" {used}/{budget.max_cycles}", lead=column("Cycles", 7, MUTED)),
        say(active, lead=column("Active", 7, MUTED)),
        say(dotted(cost(seen.spent), (doubts(seen.spent), MUTED)), lead=column("Cost", 7, MUTED)),
    ]


def _mark(member: MemberView) -> Content:
    ended = member.status in (CampaignStatus.COMPLETED, CampaignStatus.CANCELLED)
    return styled(
        _MARKS["paused"] if member.held and not ended else _MARKS.get(member.status, ("○", MUTED))
    )


def _waits_on(member: MemberView) -> str:
    """On screen a question is answered where it stands, so its id is of no use."""
    reason = short_ids(shorten(member.waits_on or "", _LONGEST))
    return "waits for your answer" if reason.startswith("open question") else reason


def _member(member: MemberView) -> Paragraph:
    campaign, latest = member.campaign, member.latest
    facts = [campaign.project if campaign else "", member.status]
    if campaign and latest:
        facts.append(f"{campaign.cycles_landed} of {campaign.cycles_completed} landed")
    waits = f"\n{_waits_on(member)}".rstrip()
    named = dotted(flat(member.name), *((fact, MUTED) for fact in facts))
    return say(named, (waits, CAUTION), lead=_mark(member) + " ")


def _gates(initiative: Initiative) -> list[Paragraph]:
    said = []
    for gate in initiative.gates:
        result = initiative.result_of(gate)
        mark = tick(result.passed) if result else styled(("○", MUTED))
        verdict = (f"  {words.gate_verdict(initiative, gate)}", MUTED)
        said.append(say(str(gate.command), verdict, lead=mark + " "))
        if result:
            tested = dotted(
                (words.commits(result.commits), MUTED), (when(result.checked_at), MUTED)
            )
            said.append(say(tested, lead="  "))
        if result and not result.passed:
            said.append(quote(keep_end(result.output, _LONGEST), BAD, lead="  "))
    return said


def _reviews(initiative: Initiative) -> list[Paragraph]:
    if (proposal := initiative.completion_proposal) is None:
        return [quote(statement, lead=("· ", MUTED)) for statement in initiative.statements]
    return [
        say(it.statement, *((f"\n{each}", MUTED) for each in it.evidence), lead=tick(True) + " ")
        for it in proposal.reviews
    ]


def _findings(seen: Overview) -> list[Paragraph]:
    said, found = [], seen.standing.findings
    for each in found[:_MOST_FINDINGS]:
        style = BAD if each.kind in (FindingKind.REGRESSION, FindingKind.BLOCKER) else LIVE
        said.append(say(dotted((each.kind.replace("_", " "), style), (words.reach(each), MUTED))))
        said.append(quote(shorten(each.text, _LONGEST), lead="  "))
    if older := len(found[_MOST_FINDINGS:]):
        said.append(say((f"{older} more: `foundry finding list {seen.initiative.name}`", MUTED)))
    return said


def _steering(seen: Overview) -> list[Paragraph]:
    said = []
    for each in seen.history:
        word = (each.outcome.replace("_", " "), _OUTCOMES.get(each.outcome, MUTED))
        said.append(say(dotted(word, (when(each.recorded_at), MUTED))))
        said.append(quote(short_ids(shorten(each.text, _LONGEST)), lead="  "))
    return said
