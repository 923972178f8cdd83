"""An item in words: why it is where it is and what can be done, then the evidence."""

from collections.abc import Sequence
from datetime import datetime

from textual.content import Content

from engine.control.work import actions, directions, hand_rules
from engine.control.work.history import Episode
from engine.control.work.needs import Need
from engine.control.work.queue import Detail, Row
from foundry_tui import graph, message_wording, wording
from foundry_tui import history_wording as history
from foundry_tui.reading.passages import GAP, Paragraph, quote, say
from foundry_tui.screens.work.controls import DIFF, DIRECTIONS, SHELL, Offer, control_on
from foundry_tui.styles import (
    BAD,
    BOLD,
    CAUTION,
    KEY,
    MUTED,
    STATE_STYLES,
    Part,
    column,
    dotted,
    flat,
    short_ids,
    state_mark,
    styled,
    tick,
)
from stores.text import shorten
from stores.work.items import State, WorkItem
from stores.work.looks import Deed
from stores.work.runs import GateResult
from stores.work.sessions import AgentSession
from stores.work.workflow_runs import WorkflowRun

_HEADLINES = {
    State.SUBMITTED: "Queued",
    State.QUEUED: "Queued",
    State.HELD: "Held",
    State.RUNNING: "Running",
    State.PRESERVED: "Preserved",
    State.NEEDS_DECISION: "Needs a decision",
    State.FAILED: "Failed",
    State.LANDED: "Landed",
    State.CANCELLED: "Cancelled",
}
_LABEL = 10
_LAST_LINES = 6


def field(label: str, *parts: Part) -> Paragraph:
    return say(*parts, lead=column(label, _LABEL, MUTED))


def when(moment: datetime) -> str:
    age = wording.age(moment)
    return "just now" if age == "now" else f"{age} ago"


def why(row: Row) -> str:
    item = row.item
    doing = item.state is State.RUNNING and not (item.parked or item.stop_requested or row.need)
    return short_ids(row.step or item.reason if doing else history.reason_of(row))


def mark_of(row: Row) -> Content:
    return styled(("↶", CAUTION)) if row.reverted_by else state_mark(shown_state(row.item))


def shown_state(item: WorkItem) -> State:
    """A parked item is `running` to the engine, and waiting to whoever looks at it."""
    if item.is_asking:
        return State.NEEDS_DECISION
    if item.attention:
        return State.PRESERVED
    return State.QUEUED if item.parked and item.state is State.RUNNING else item.state


def pushed(item: WorkItem) -> Content:
    if item.outcome.pushed is None or item.outcome.superseded:
        return styled()
    return styled(("pushed", MUTED) if item.outcome.pushed else ("not pushed", CAUTION))


def summary(detail: Detail) -> list[Paragraph]:
    return [
        *status_lines(detail.row),
        GAP,
        *evidence(detail, whole=True),
        GAP,
        *record(detail.item),
    ]


def evidence(detail: Detail, *, whole: bool = False) -> list[Paragraph]:
    """Unless `whole`, a long objective is cut so that the rest stays in view."""
    item, run = detail.item, detail.run
    found = [field("Objective", shorten(detail.row.objective, 100_000 if whole else 600))]
    if details := graph.question_details(detail):
        found.insert(0, quote(details, lead=column("Details", _LABEL, MUTED)))
    found = [*_inquiries(detail, whole), *found]
    for number, each in enumerate(detail.candidates if item.awaits_candidates else ()):
        about = dotted(history.title(each), (short_ids(each.item.reason), MUTED))
        found.append(field("" if number else "Best of", about))
    if detail.workflow:
        found += progress(detail.workflow, item)
    if item.outcome.verdict or (run and run.review):
        verdict = (item.outcome.verdict or "").replace("_", " ")
        found.append(field("Review", dotted((verdict, BOLD), (run and run.review) or "")))
    if edited := item.outcome.edited_by_hand:
        found.append(field("By hand", ", ".join(edited), ("  since its checks", MUTED)))
    for number, comment in enumerate(detail.pending_comments):
        where = (f"{comment.quote.where}  ", MUTED)
        found.append(field("" if number else "To send", where, shorten(comment.text, 240)))
    for number, gate in enumerate(run.gates if run else ()):
        found.append(field("" if number else "Gates", gate_line(gate)))
        if gate.flaky or not gate.passed:
            found.append(last_output(gate, indent=_LABEL + 2))
    for number, session in enumerate(detail.sessions):
        found.append(field("" if number else "Agents", session_line(session)))
    for number, message in enumerate(detail.messages):
        said = shorten(message.text, 100_000 if whole else 240)
        status = (f"  {message_wording.status(message)}", MUTED)
        found.append(field("" if number else "You said", said, status))
    for number, look in enumerate(it for it in detail.looks if whole or it.deed != Deed.NOTHING):
        deed = (f"{message_wording.deed(look)}  ", MUTED)
        found.append(field("" if number else "Watched", deed, shorten(look.text, 240)))
    if history.is_worth_telling(detail):
        found += [
            GAP,
            say(("History", BOLD)),
            *(it for each in detail.history for it in _told(each, whole)),
        ]
    return found


def _inquiries(detail: Detail, whole: bool) -> list[Paragraph]:
    """The newest first, and unless `whole` only that."""
    said = []
    for inquiry in reversed(detail.inquiries if whole else detail.inquiries[-1:]):
        style = "" if inquiry.answer else CAUTION if inquiry.failure else MUTED
        said += [
            quote(inquiry.question, BOLD, lead=column("You asked", _LABEL, KEY)),
            quote(history.answer_to(inquiry), style, lead=column("Answer", _LABEL, MUTED)),
            GAP,
        ]
    return said


def _told(episode: Episode, whole: bool) -> list[Paragraph]:
    item, longest = episode.item, 100_000 if whole else 240
    facts = (short_ids(item.id), when(item.submitted_at), history.spent(episode.usd))
    heading = dotted(history.title(episode), *((fact, MUTED) for fact in facts))
    told = [say(heading, lead=state_mark(episode.ended.state) + " ")]
    if item.note:
        told.append(quote(shorten(item.note, longest), lead=("  You: ", KEY)))
    for attempt, fault in history.attempts(episode):
        about = dotted(
            f"attempt {attempt.number}",
            history.cause(attempt),
            (history.spent(attempt.cost_usd), MUTED),
        )
        told.append(say(about, lead="  "))
        if fault:
            told.append(quote(shorten(fault, longest), MUTED, lead="    "))
    endings = (shorten(short_ids(line), longest) for line in history.ending(episode))
    return [*told, *(quote(line, MUTED, lead="    ") for line in endings)]


def progress(run: WorkflowRun, item: WorkItem) -> list[Paragraph]:
    name, *used = graph.headline(run)
    lines = graph.lines(run, item)
    found = [field("Workflow", dotted((name, BOLD), *((each, MUTED) for each in used)))]
    widest = max(len(line.indent + line.name) for line in lines)
    for line in lines:
        # A narrow pane would take a longer lead for a label, and give it a row of its own.
        lead = styled("  ", line.indent, (line.mark, STATE_STYLES.get(line.state, MUTED)), " ")
        named = line.name.ljust(widest - len(line.indent))
        shape = f"  {line.kind} {line.leads_to}".rstrip()
        found.append(say((named, BOLD if line.is_current else ""), (shape, MUTED), lead=lead))
        if line.summary:
            said = styled((flat(line.summary), MUTED))
            found.append(Paragraph(said, styled(" " * (lead.cell_length + 2)), wraps=False))
    return found


def gate_line(gate: GateResult) -> Content:
    remarks = [
        wording.milliseconds(gate.duration_ms),
        "" if gate.required else "advisory",
        "passes after its fix" if gate.fix_applied else "",
        "" if gate.passed else f"exit {gate.exit_code}",
        wording.blame(gate),
    ]
    return styled(tick(gate.passed), f" {gate.name}  ", (", ".join(filter(None, remarks)), MUTED))


def last_output(gate: GateResult, indent: int) -> Paragraph:
    last_words = "\n".join(gate.output.rstrip().split("\n")[-_LAST_LINES:])
    said = wording.failures(gate, most=_LAST_LINES) or last_words[-1000:]
    return quote(said, MUTED, lead=" " * indent)


def session_line(session: AgentSession) -> Content:
    name = f" {wording.who_ran(session)}  "
    if session.ended_at is None:
        return styled(state_mark(State.RUNNING), name)
    took = wording.duration(session.ended_at - session.started_at)
    spent = f"{took}, {wording.cost(session)}" if session.usage else took
    return styled(tick(session.status == "ok"), name, (spent, MUTED))


def status_lines(row: Row, *, terse: bool = False) -> list[Paragraph]:
    item = row.item
    state = shown_state(item)
    style = f"bold {STATE_STYLES.get(state, '')}".strip()
    word = _HEADLINES[state] if state is item.state else "Waiting"
    if row.reverted_by:
        word, style = history.REVERTED, f"bold {CAUTION}"
    elif row.need:
        word = row.need.capitalize()
    elif state is State.LANDED:
        word = wording.state(item).capitalize()
    headline = dotted((word, style), (row.under_way, style), (when(row.since), MUTED), pushed(item))
    said = [
        say(headline, lead=mark_of(row) + " "),
        say((why(row), BAD if row.latest.state is State.FAILED else BOLD), lead="  "),
    ]
    if row.setback and item.outcome.preservation_ref:
        said.append(say(("The work from before that is still here.", MUTED), lead="  "))
    if row.need is Need.QUESTION:
        for number, option in enumerate(row.options, start=1):
            said.append(say(option, lead=(f"    {number}  ", MUTED)))
    if item.is_asking:
        meanwhile = "It waits for you, and holds no slot." if item.aside else "It is still working."
        more = f" {len(item.questions) - 1} more to answer." if item.questions[1:] else ""
        said.append(say((meanwhile + more, MUTED), lead="  "))
    if row.lead.id != item.id:
        later = f"Now {short_ids(row.lead.id)}: {_HEADLINES[row.lead.state]}"
        said.append(say((later, MUTED), lead="  "))
    offers = offered([control_on(row, it) for it in actions.available(row)], terse=terse)
    return [*said, *offers, *_also_offered(row, terse=terse)]


def _also_offered(row: Row, *, terse: bool) -> list[Paragraph]:
    """By name alone, since none of them is what the work needs."""
    offers = [DIRECTIONS[each] for each in directions.available(row)]
    if not hand_rules.refusal(row, editing=True):
        offers = [DIFF, *offers, SHELL]
    hints = [styled((f"  {each.key} ", KEY), each.label.ljust(8)) for each in offers]
    return _in_pairs(hints) if terse or not hints else [say(*hints)]


def _in_pairs(hints: Sequence[Content]) -> list[Paragraph]:
    return [say(*hints[n : n + 2]) for n in range(0, len(hints), 2)]


def offered(offers: Sequence[Offer], *, terse: bool) -> list[Paragraph]:
    keys = [
        say((each.effect, MUTED), lead=styled((f"  {each.key} ", KEY), column(each.label, 8)))
        for each in offers
    ]
    if terse:
        hints = [styled((f"  {each.key} ", KEY), column(each.label, 8)) for each in offers]
        keys = _in_pairs(hints)
    return [GAP, *keys] if keys else []


def record(item: WorkItem) -> list[Paragraph]:
    outcome = item.outcome
    facts = {
        "Id": item.id,
        "Commit": outcome.landed_commit and outcome.landed_commit[:12],
        "Branch": not outcome.landed_commit and (outcome.preservation_ref or outcome.task_branch),
        "Archived": history.how_to_recover(item),
        "Pull req": outcome.pull_request and outcome.pull_request.url,
        "Resumes": item.resumes,
        "Builds on": item.builds_on,
        "Part of": item.candidate_of,
        "Reverts": item.reverts,
        "Continues": ", ".join(item.continues),
        "After": ", ".join(item.depends_on),
        "Lane": f"{item.lane}, as a {item.kind.replace('_', ' ')}",
        "Runs on": item.pool or item.run_on,
        "From": item.origin,
    }
    return [field(label, (str(value), MUTED)) for label, value in facts.items() if value]
