"""The pages of the item view, and reading what each is made from."""

from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path

from engine.control import Store
from engine.control.activity import feed
from engine.control.work import queue
from engine.control.work.logs import in_prompt_of
from engine.control.work.queue import Detail
from foundry_tui.reading.events import clock, event_line, payload_text
from foundry_tui.reading.passages import (
    GAP,
    Chapter,
    FileLines,
    Notes,
    Paragraph,
    Passage,
    page,
    plain_line,
    quote,
    say,
)
from foundry_tui.reading.transcripts import message_lines, question_lines, transcript_of, with_looks
from foundry_tui.screens.work.summary import field, gate_line, session_line, summary
from foundry_tui.styles import BOLD, CAUTION, LIVE, MUTED, dotted, flat, styled, tick
from stores.events import Event
from stores.work.looks import STAGE as SUPERVISE
from stores.work.runs import GateResult
from stores.work.sessions import AgentSession


def nothing(text: str) -> list[Chapter]:
    return page(say((text, MUTED)))


def transcripts(detail: Detail) -> list[Chapter]:
    # Following shows the end, which must be the agent at work and not its supervisor.
    in_order = sorted(detail.sessions, key=lambda it: not it.ended_at and it.stage != SUPERVISE)
    ran = [_session(it, detail) for it in in_order] or nothing("No agent has run for it.")
    waiting = [line for it in detail.messages if not it.received_at for line in message_lines(it)]
    return [*ran, Chapter("sent", [Notes.of(*waiting[1:])])] if waiting else ran


def gates(results: Sequence[GateResult]) -> list[Chapter]:
    chapters = [_gate(number, result) for number, result in enumerate(results)]
    return chapters or nothing("No gate has run for it.")


def review(detail: Detail, reviewed: Event | None) -> list[Chapter]:
    if reviewed is None:
        return nothing("It has not been reviewed.")
    said = reviewed.payload
    verdict = str(said["verdict"])
    found = [field("Verdict", tick(verdict == "complete"), (f" {verdict.replace('_', ' ')}", BOLD))]
    for label in ("diagnosis", "finding", "detail"):
        found += [field(label.title(), said[label])] if said.get(label) else []
    for label in ("gaps", "options"):
        for number, line in enumerate(said.get(label) or (), start=1):
            found.append(field(label.title() if number == 1 else "", (f"{number}  ", MUTED), line))
    for each in said.get("findings", ()):
        found.append(field("At", (f"{each['file']}:{each['line']}  ", MUTED), each["text"]))
    reviewers = (session for session in detail.sessions if session.stage == "review")
    found += [field("By", session_line(session)) for session in reviewers]
    return page(*found, GAP, quote(said["review"]))


def events(happened: Sequence[Event]) -> list[Chapter]:
    entries = [
        [
            Paragraph(event_line(event), styled((f"{clock(event)}  ", MUTED)), wraps=False),
            quote(payload_text(event), MUTED, lead="  ", folded=True),
        ]
        for event in happened
    ]
    return [Chapter("", [Notes(entries)])]


def _session(session: AgentSession, detail: Detail) -> Chapter:
    looks = [it for it in detail.looks if it.session_id == session.id]
    lines = with_looks(transcript_of(session, detail.messages), looks)
    told = [line for it in in_prompt_of(session, detail.messages) for line in message_lines(it)]
    with_their_answers = {it.answers for it in detail.messages if it.mid_run}
    own = (it for it in detail.asked if it.session_id == session.id)
    asked = [line for it in own if it.text not in with_their_answers for line in question_lines(it)]
    heading = say(
        dotted(session_line(session).rstrip(), (session.model or "", MUTED)).stylize(BOLD)
    )
    ending = [quote(session.error, CAUTION, lead=("! ", CAUTION))] if session.error else []
    if session.ended_at and not session.transcript.exists():
        ending.append(say(("This transcript has been removed.", MUTED)))
    note = tick(session.status == "ok") if session.ended_at else styled(("●", LIVE))
    passages: list[Passage] = [Notes.of(heading, *told), *lines, Notes.of(*asked, *ending, GAP)]
    return Chapter(session.id, passages, styled(flat(session.node or session.stage)), note)


def _gate(number: int, result: GateResult) -> Chapter:
    heading = [say(gate_line(result).stylize(BOLD)), say(result.command, lead=("$ ", LIVE))]
    passages: list[Passage] = [Notes.of(*heading)]
    for log in (FileLines.whole(Path(name), plain_line) for name in result.logs):
        if log.end:
            passages += [Notes.of(say((f"── {log.path.name}", MUTED))), log]
    if len(passages) == 1:  # It passed, or its logs have been pruned.
        output = result.output.rstrip()
        passages.append(Notes.of(quote(output) if output else say(("It printed nothing.", MUTED))))
    passages.append(Notes.of(GAP))
    return Chapter(str(number), passages, styled(flat(result.name)), tick(result.passed))


class Page(StrEnum):
    SUMMARY = "Summary"
    TRANSCRIPT = "Transcript"
    DIFF = "Diff"
    GATES = "Gates"
    REVIEW = "Review"
    EVENTS = "Events"


async def read_page(store: Store, wanted: Page, detail: Detail) -> list[Chapter]:
    """Any but the diff, which reads itself."""
    item = detail.item
    match wanted:
        case Page.TRANSCRIPT:
            return transcripts(detail)
        case Page.GATES:
            return gates(await _gate_results(store, detail))
        case Page.REVIEW:
            return review(detail, await feed.result_of(store, item.root_event_id, "task_reviewed"))
        case Page.EVENTS:
            return events(await queue.events_of(store, item.id))
    return page(*summary(detail))


async def _gate_results(store: Store, detail: Detail) -> list[GateResult]:
    """Those of a validation are only in its events."""
    if detail.run and detail.run.gates:
        return list(detail.run.gates)
    ran = await feed.result_of(store, detail.item.root_event_id, "preflight_completed")
    return [*map(GateResult.model_validate, ran.payload.get("results", ()) if ran else ())]
