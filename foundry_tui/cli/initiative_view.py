"""Initiatives and findings as the command line shows them."""

from collections.abc import Sequence

from engine.control.initiatives.views import MemberView, Overview
from foundry_tui import initiative_wording as words
from foundry_tui import wording
from foundry_tui.cli.campaign_view import styled_status
from foundry_tui.cli.output import Cell, bold, dim, echo, echo_fields, echo_table, indented, mark
from foundry_tui.cli.row_view import state_of
from stores.missions.findings import Finding
from stores.text import counted, dollars, keep_end, one_line


def _cycles(found: Overview) -> str:
    return f"{found.standing.cycles_used} of {found.initiative.budget.max_cycles}"


def echo_list(found: Sequence[Overview]) -> None:
    heading: list[Cell] = [*map(bold, ("Name", "Status", "Projects", "Members", "Cycles", "Needs"))]
    rows: list[list[Cell]] = [
        [
            each.initiative.name,
            styled_status(each.initiative.status),
            ", ".join(each.initiative.projects),
            str(len(each.members)),
            _cycles(each),
            _need(each),
        ]
        for each in found
    ]
    none = "No initiatives yet. `foundry initiative add` or `derive` starts one."
    echo_table([heading, *rows] if rows else [[none]])


def echo_needing(found: Sequence[Overview]) -> None:
    for each in found:
        name, status = each.initiative.name, styled_status(each.initiative.status)
        echo(f"  initiative  {name}  ", status, f"  {_need(each)}")
        echo(dim(f"    next: foundry initiative show {name}"))


def _need(found: Overview) -> str:
    initiative = found.initiative
    if questions := initiative.open_questions:
        others = f" (and {len(questions) - 1} more)" * (len(questions) > 1)
        return one_line(questions[0].question, 120) + others
    return "your confirmation" * bool(
        initiative.completion_proposal and not initiative.status.has_ended
    )


def echo_status(found: Overview, done: str = "") -> None:
    """After a control."""
    initiative = found.initiative
    if done:
        echo(f"{done[0].upper()}{done[1:]}")
    status = styled_status(initiative.status)
    echo("Initiative ", bold(initiative.name), " is ", status, f". Cycles: {_cycles(found)}.")
    _echo_members(found.members)
    _echo_questions(found)
    _echo_receipts(found)
    _echo_next(found)


def echo_initiative(found: Overview) -> None:
    initiative, budget = found.initiative, found.initiative.budget
    source, last = initiative.derive_source, initiative.steering
    steering = "enabled" if initiative.steering_enabled else "off: you advance its campaigns"
    echo_fields(
        [
            ("Name", initiative.name),
            ("Status", styled_status(initiative.status)),
            ("Reason", initiative.status_reason),
            ("Outcome", initiative.outcome),
            ("Projects", ", ".join(initiative.projects)),
            ("Intent", source and f"{source.ref} in {source.repo}"),
            (
                "Brief",
                initiative.brief and f"{initiative.brief.path} ({initiative.brief.hash[:12]})",
            ),
            ("Cycles", _cycles(found)),
            ("Active", f"{len(found.standing.active)} of {budget.max_active_members} members"),
            ("Known cost", dollars(found.spent.usd)),
            (
                "Unmeasured",
                counted(found.spent.unmeasured, "run") if found.spent.unmeasured else None,
            ),
            ("Authorized by", initiative.authorized_by),
            *(("Done when", statement) for statement in initiative.statements),
            *(
                ("Decision", f"{it.decision} (for {', '.join(it.members) or 'the initiative'})")
                for it in initiative.owner_decisions
            ),
            *(
                ("Milestone", f"{it.member}:{it.name} ({', '.join(it.evidence)})")
                for it in initiative.milestones
            ),
            ("Realised", ", ".join(initiative.close_proposals) or None),
            ("Steering", f"{steering}; {found.steering_count} so far"),
            ("Last step", last and f"{last.outcome}: {last.text}"),
            ("Follows up", last and last.follow_up_of and last.follow_up_of.steer_id),
            ("Not integrated", last and last.integration_skipped),
        ]
    )
    echo("\n", bold("Members:"))
    _echo_members(found.members)
    _echo_questions(found)
    _echo_gates(found)
    _echo_proposal(found)
    _echo_receipts(found)
    _echo_next(found)


def echo_findings(found: Sequence[Finding]) -> None:
    for each in found:
        echo(bold(each.id), f"  {each.kind}  ", dim(words.reach(each)))
        echo(indented(each.text, 2))
        if each.refs:
            echo(dim(indented("\n".join(each.refs), 4)))
    if not found:
        echo("No findings.")


def _echo_members(members: Sequence[MemberView]) -> None:
    rows: list[list[Cell]] = []
    notes = []
    for each in members:
        campaign, latest = each.campaign, each.latest
        cycles = campaign and f"{campaign.cycles_completed} used, {campaign.cycles_landed} landed"
        rows.append(
            [
                each.name,
                campaign.project if campaign else "",
                each.status,
                cycles or "",
                latest.verdict if latest else "",
                dim(one_line(each.waits_on or "", 160)),
            ]
        )
        gaps = latest.gaps if latest and latest.gaps else ()
        notes.append("\n".join(f"    gap: {one_line(gap, 200)}" for gap in gaps))
    echo_table(rows or [["(no members)"]], indent="  ", notes=notes)


def _echo_questions(found: Overview) -> None:
    for question in found.initiative.open_questions:
        age = wording.age(question.opened_at)
        waiting = "just asked" if age == "now" else f"waiting {age}"
        echo(
            "\n", bold(f"Question {question.id}"), dim(f"  {waiting}, for {words.askers(question)}")
        )
        echo(indented(question.question, 2))
        for number, choice in enumerate(question.choices, start=1):
            echo(f"    {number}. {choice}")
        echo(dim(f"  {found.command_for(question)}"))
    if more := words.deferred(found.initiative):
        echo(more)


def _echo_gates(found: Overview) -> None:
    initiative = found.initiative
    if initiative.gates:
        echo("\n", bold("Integration:"))
    for gate in initiative.gates:
        result = initiative.result_of(gate)
        verdict = dim(f"  {words.gate_verdict(initiative, gate)}")
        echo("  ", mark(result.passed) if result else "○", f" {gate.command}", verdict)
        if result:
            echo(dim(f"    {wording.stamp(result.checked_at)}  {words.commits(result.commits)}"))
        if result and not result.passed:
            echo(indented("\n".join([keep_end(result.output, 1000), *result.logs]), 4))


def _echo_proposal(found: Overview) -> None:
    if proposal := found.initiative.completion_proposal:
        echo("\n", bold("Completion proposal"), dim(f"  on {words.commits(proposal.commits)}"))
        for review in proposal.reviews:
            echo("  ", mark(review.affirmed), f" {review.statement}")
            echo(dim(indented("\n".join(review.evidence), 4)))
        if proposal.closes:
            echo(f"  Closes {', '.join(proposal.closes)}")


def _echo_receipts(found: Overview) -> None:
    if receipts := found.initiative.completion_receipts:
        echo("\n", bold("Tracker receipts:"))
        rows: list[list[Cell]] = [
            [it.intent_ref, it.state, dim(wording.stamp(it.closed_at))] for it in receipts
        ]
        echo_table(rows, indent="  ")


def _echo_next(found: Overview) -> None:
    initiative, name = found.initiative, found.initiative.name
    if item := found.in_flight or found.failure:
        why = f": {item.reason}" * (item.reason != item.state)
        echo(f"\n{item.objective}, {item.id}, is ", state_of(item), why)
    if initiative.status.has_ended or found.in_flight:
        return
    if initiative.completion_proposal:
        echo(f'\nnext: foundry initiative complete {name} --reason "<text>"')
    elif not (found.standing.active or initiative.open_questions or initiative.wake):
        echo(f"\nnext: foundry initiative advance {name}")
