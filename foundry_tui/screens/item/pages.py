"""The pages of the item view that are made from its records."""

from collections.abc import Sequence
from pathlib import Path

from engine.control.queue import Detail
from foundry_tui.ink import BOLD, CAUTION, LIVE, MUTED, dotted, flat, ink, tick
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
from foundry_tui.reading.transcripts import transcript_of
from foundry_tui.screens.work.summary import field, gate_line, session_line
from stores.events import Event
from stores.runs import GateResult
from stores.sessions import AgentSession


def nothing(text: str) -> list[Chapter]:
    return page(say((text, MUTED)))


def transcripts(detail: Detail) -> list[Chapter]:
    return [*map(_session, detail.sessions)] or nothing("No agent has run for it.")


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
    reviewers = (session for session in detail.sessions if session.stage == "review")
    found += [field("By", session_line(session)) for session in reviewers]
    return page(*found, GAP, quote(said["review"]))


def events(happened: Sequence[Event]) -> list[Chapter]:
    entries = [
        [
            Paragraph(event_line(event), ink((f"{clock(event)}  ", MUTED)), wraps=False),
            quote(payload_text(event), MUTED, lead="  ", folded=True),
        ]
        for event in happened
    ]
    return [Chapter("", [Notes(entries)])]


def _session(session: AgentSession) -> Chapter:
    lines = transcript_of(session)
    heading = say(
        dotted(session_line(session).rstrip(), (session.model or "", MUTED)).stylize(BOLD)
    )
    ending = [quote(session.error, CAUTION, lead=("! ", CAUTION))] if session.error else []
    if session.ended_at and not session.transcript.exists():
        ending.append(say(("This transcript has been removed.", MUTED)))
    note = tick(session.status == "ok") if session.ended_at else ink(("●", LIVE))
    passages: list[Passage] = [Notes.of(heading), lines, Notes.of(*ending, GAP)]
    return Chapter(session.id, passages, ink(flat(session.stage)), note)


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
    return Chapter(str(number), passages, ink(flat(result.name)), tick(result.passed))
