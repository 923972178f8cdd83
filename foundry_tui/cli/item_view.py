"""Work items as the command line shows them."""

from collections.abc import Sequence

from engine.control.work import actions, directions
from engine.control.work.actions import Action
from engine.control.work.directions import Direction
from engine.control.work.overlaps import Overlaps
from engine.control.work.queue import Detail
from foundry_tui import graph, message_wording, wording
from foundry_tui import history_wording as history
from foundry_tui.cli.merge_queue_view import echo_merge_queues, echo_overlaps
from foundry_tui.cli.output import (
    Cell,
    Styled,
    bold,
    dim,
    echo,
    echo_fields,
    echo_table,
    indented,
    mark,
)
from foundry_tui.cli.row_view import STATE_COLOURS, state_of
from stores.settings.registry import DEFAULT_REMOTE
from stores.text import counted, keep_end, one_line, shorten
from stores.work.comments import Comment
from stores.work.items import State, WorkItem
from stores.work.messages import Message
from stores.work.runs import GateResult
from stores.work.sessions import AgentSession
from stores.work.workflow_runs import WorkflowBudget, WorkflowRun

_ARGUMENTS = {
    "decide": ' --decision "..."',
    "edit": ' --objective "..."',
    "ask": ' "..."',
    "follow-up": ' "..."',
    "tell": ' "..."',
    "close": ' --reason "..."',
    "revert": ' --reason "..."',
}


def echo_outcome(detail: Detail) -> None:
    item = detail.item
    echo()
    echo(f"{wording.STATE_MARKS[item.state]} ", state_of(item), f"  {item.reason}")
    if details := graph.question_details(detail):
        echo("\n", indented(details, 4), "\n")
    if item.is_asking:
        echo("\n", indented(detail.row.question, 2))
    for number, option in enumerate(detail.row.options, start=1):
        echo(f"  {number}. {option}")
    if item.aside and detail.workflow and detail.workflow.waits and not item.is_asking:
        echo(dim("  An engine goes on with it when that comes, or at its timeout."))
        return
    _echo_candidates(detail)
    if item.awaits_candidates:
        return
    if item.aside and not item.is_asking:
        echo(
            dim("  A running engine settles it when that ends, as does `foundry queue reconcile`.")
        )
        return
    if item.outcome.preservation_ref and item.state is not State.LANDED:
        echo(dim(f"  The work is on {item.outcome.preservation_ref}."))
    if item.state is not State.LANDED:
        echo_gates([result for result in (detail.run.gates if detail.run else ()) if result.blocks])
        _echo_next(detail)


def _echo_candidates(detail: Detail) -> None:
    table: list[list[Cell]] = [
        [
            history.title(each),
            dim(each.item.id[:11]),
            dim(history.spent(each.usd)),
            one_line(each.item.reason, 200),
        ]
        for each in detail.candidates
    ]
    if table:
        echo_table(table, indent="  ")
        echo(dim("  `foundry queue diff ID` and `foundry queue log ID` show each one."))


def echo_detail(detail: Detail, overlaps: Overlaps | None = None) -> None:
    item, outcome, run = detail.item, detail.item.outcome, detail.run
    row, action = detail.row, item.operator_action
    remote = f"{run.project.remote_name if run else DEFAULT_REMOTE} "
    echo_fields(
        [
            ("Id", item.id),
            ("Project", item.project),
            ("Objective", shorten(item.objective, 4000)),
            ("Kind", item.kind),
            ("Lane", item.lane),
            ("Origin", item.origin),
            ("Source", item.source),
            ("State", Styled(item.state, STATE_COLOURS.get(item.state))),
            ("Reason", item.reason),
            ("Needs you", row.need if row.lead.id == item.id else None),
            (history.REVERTED, row.reverted_by and history.reason_of(row)),
            ("Now", None if row.lead.id == item.id else f"{row.lead.id}, {row.lead.state}"),
            ("Question", row.question if item.is_asking else None),
            *(("Option", f"{n}. {text}") for n, text in enumerate(row.options, start=1)),
            *(("Message", _message(each)) for each in detail.messages),
            *(("Watched", f"{message_wording.deed(it)}: {it.text}") for it in detail.looks),
            ("Details", graph.question_details(detail) or None),
            ("Step", ": ".join(filter(None, [row.under_way, row.activity])) or None),
            ("Runs on", item.pool or item.run_on),
            ("Submitted", wording.stamp(item.submitted_at)),
            ("Not before", item.not_before and wording.stamp(item.not_before)),
            ("Started", item.started_at and wording.stamp(item.started_at)),
            ("Settled", item.settled_at and wording.stamp(item.settled_at)),
            ("Trace", item.trace_id),
            ("Depends on", ", ".join(item.depends_on) or None),
            ("Resumes", item.resumes),
            ("Continues", ", ".join(item.continues) or None),
            ("Builds on", item.builds_on),
            ("Candidate of", item.candidate_of),
            ("Reverts", item.reverts),
            ("Followed by", item.followed_by),
            ("Operator action", action and f"{action.command} ({action.origin})"),
            ("Verdict", outcome.verdict),
            ("Land blocked", outcome.land_blocked),
            ("Pull request", outcome.pull_request and outcome.pull_request.url),
            ("Landed by", outcome.landed_by),
            ("Landed commit", outcome.landed_commit),
            ("Landed earlier", ", ".join(outcome.earlier_landings) or None),
            ("Pushed", _yes_no(outcome.pushed)),
            ("Task branch", outcome.task_branch),
            ("Preservation ref", outcome.preservation_ref),
            ("Edited by hand", ", ".join(outcome.edited_by_hand) or None),
            ("Archived", history.how_to_recover(item)),
            ("Worktree", outcome.worktree),
            ("Worktree removed", _yes_no(outcome.worktree_removed)),
            *(
                (
                    "Branch cleanup",
                    f"{remote * each.remote}{each.reference} {_kept_or_deleted(each.error)}",
                )
                for each in outcome.branch_cleanup
            ),
            ("Evidence", run and run.evidence),
            ("Review", (run and run.review) or None),
            *(("Agent", _session(session)) for session in detail.sessions),
        ]
    )
    if item.awaits_candidates:  # Afterwards they are in its history.
        echo("\n", bold("Candidates:"))
        _echo_candidates(detail)
    echo_merge_queues(filter(None, [detail.merge_queue]))
    echo_overlaps(overlaps or {}, [item.id])
    if detail.workflow:
        _echo_graph(detail.workflow, item)
    if run and run.gates:
        echo("\n", bold("Gates:"))
        echo_gates(run.gates)
    if history.is_worth_telling(detail):
        _echo_history(detail)
    if detail.pending_comments:
        echo("\n", bold("Pending comments:"))
        echo_comments(detail.pending_comments)
        echo(dim(how_to_send(detail)))
    _echo_inquiries(detail)
    echo("\n", bold("Events:"))
    echo_table(
        [
            [
                dim(wording.stamp(e.occurred_at)),
                e.event_type,
                e.payload["state"],
                dim(e.id),
                e.payload["reason"],
            ]
            for e in detail.lifecycle
        ]
        or [["(no events)"]],
        indent="  ",
    )
    _echo_next(detail, directions.available(row))


def _echo_inquiries(detail: Detail) -> None:
    for inquiry in detail.inquiries:
        echo("\n", bold("You asked: "), inquiry.question)
        echo(indented(history.answer_to(inquiry), 2))


def echo_comments(comments: Sequence[Comment]) -> None:
    for comment in comments:
        echo(f"  {comment.number}. ", bold(comment.quote.where))
        for number, code in comment.quote.lines.items():
            echo(dim(f"     {number} | {code}"))
        echo(indented(comment.text, 5))


def how_to_send(detail: Detail) -> str:
    lead = detail.row.lead
    resumes = not (lead.state.is_live or lead.state is State.LANDED)
    command = f"resume {lead.id[:11]}" if resumes else f"comments {lead.id[:11]} --send"
    return f"  `foundry queue {command}` sends {counted(len(detail.pending_comments), 'comment')}."


def _echo_history(detail: Detail) -> None:
    echo("\n", bold("History:"))
    for episode in detail.history:
        item, state = episode.item, episode.ended.state
        facts = [item.id, wording.stamp(item.submitted_at), history.spent(episode.usd)]
        echo(
            Styled(f"  {wording.STATE_MARKS[state]} ", STATE_COLOURS.get(state)),
            history.title(episode),
            dim(f"  {'  '.join(filter(None, facts))}"),
        )
        if item.note:
            echo(indented(f"You: {item.note}", 6))
        for comment in (it for it in detail.comments if it.sent_with == item.id):
            echo(indented(f"You, on {comment.quote.where}: {comment.text}", 6))
        echo_table(
            [
                [
                    f"attempt {it.number}",
                    history.cause(it),
                    dim(history.spent(it.cost_usd)),
                    one_line(fault, 300),
                ]
                for it, fault in history.attempts(episode)
            ],
            indent=" " * 6,
        )
        for line in history.ending(episode):
            echo(indented(line, 6))
    if repaired := [each.item for each in detail.history if each.attempts[1:]]:
        echo(dim(f"  foundry queue diff {repaired[-1].id[:11]} --attempt N shows one attempt."))


def _echo_graph(run: WorkflowRun, item: WorkItem) -> None:
    echo("\n", bold("Workflow: "), " · ".join(graph.headline(run)))
    table: list[list[Cell]] = [
        [
            Styled(f"{line.indent}{line.mark} {line.name}", STATE_COLOURS.get(line.state)),
            dim(line.kind),
            dim(line.leads_to),
            one_line(line.summary, 80),
        ]
        for line in graph.lines(run, item)
    ]
    echo_table(table, indent="  ")


def echo_gates(results: Sequence[GateResult], *, whole: bool = False, err: bool = False) -> None:
    for result in results:
        remarks = [
            "required" if result.required else "advisory",
            wording.milliseconds(result.duration_ms),
            "passes after its fix command" if result.fix_applied else "",
            "" if result.passed else f"exit {result.exit_code}",
            wording.blame(result),
        ]
        echo(
            "  ",
            mark(result.passed),
            f" {result.name} ",
            dim(f"({', '.join(filter(None, remarks))})"),
            err=err,
        )
        if result.failures and not whole:
            echo(indented(wording.failures(result, most=10), 6), err=err)
        elif result.output and (whole or not result.passed):
            echo(indented(result.output if whole else keep_end(result.output, 1200), 6), err=err)
        for log in result.logs:
            echo(dim(f"      {log}"), err=err)


def _echo_next(detail: Detail, besides: Sequence[Direction] = ()) -> None:
    offered = actions.available(detail.row)
    if detail.run and any(result.blocks for result in detail.run.gates):
        offered[1:] = sorted(offered[1:], key=lambda it: it is Action.LAND)  # It would fail again.
    if offered or besides:
        echo("\n", bold("Next:"))
    halt = detail.workflow.halt if detail.workflow else None
    if halt and halt.kind == "budget" and Action.RESUME in offered:
        offered.remove(Action.RESUME)
        cap = next(key for key in WorkflowBudget.model_fields if f"{key}, " in halt.reason)
        echo(f"  foundry workflow resume {detail.item.id[:11]} --{cap.replace('_', '-')} ...")
    for action in offered:
        item = actions.target(action, detail.row).item
        echo(f"  foundry queue {action} {item.id[:11]}{_ARGUMENTS.get(action, '')}")
    for direction in besides:
        echo(f"  foundry queue {direction} {detail.item.id[:11]}{_ARGUMENTS.get(direction, '')}")


def _yes_no(value: bool | None) -> str | None:
    return None if value is None else "yes" if value else "no"


def _kept_or_deleted(error: str | None) -> str:
    return f"kept: {error}" if error else "deleted"


def _message(message: Message) -> str:
    return f"{shorten(message.text, 4000)} ({message_wording.status(message)})"


def _session(session: AgentSession) -> str:
    state = f"{session.status}, {wording.cost(session)}" if session.status else "running"
    return f"{wording.who_ran(session)}: {state}"
