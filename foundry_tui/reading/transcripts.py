"""An agent's transcript: its words in full, and its tool calls folded to a line each."""

from collections.abc import Callable
from functools import cache

from engine.control.work.logs import TranscriptEvent, parse_line, transcript
from foundry_tui.reading.passages import GAP, FileLines, Paragraph, quote, say
from foundry_tui.styles import BAD, BOLD, CAUTION, LIVE, MUTED, flat, styled, tick
from stores.text import counted
from stores.work.sessions import AgentSession

_MOST_LOOKED_AT = 50


def transcript_of(session: AgentSession) -> FileLines:
    growing = session.ended_at is None
    return FileLines.whole(session.transcript, _reader(session.stream), growing=growing)


def last_words(session: AgentSession, count: int) -> list[Paragraph]:
    lines, said = transcript_of(session), list[Paragraph]()
    at = lines.end
    for _ in range(_MOST_LOOKED_AT):
        if at <= 0 or len(said) >= count:
            break
        at = lines.before(at)
        said[:0] = [each for each in lines.read(at)[0] if each.text and not each.folded]
    return said[-count:]


@cache  # So that two readings of an unchanged file are equal.
def _reader(stream: str) -> Callable[[bytes], list[Paragraph]]:
    # Any other program's output comes a line at a time, and is spaced as it was printed.
    gap = [] if stream == "command" else [GAP]
    return lambda line: [each for event in parse_line(stream, line) for each in _draw(event, gap)]


def _draw(event: TranscriptEvent, gap: list[Paragraph]) -> list[Paragraph]:
    match event:
        case transcript.AgentText(text):
            return [*gap, quote(text.rstrip()), *gap]
        case transcript.Thinking(text):
            return [
                Paragraph(
                    styled((flat(text), f"italic {MUTED}")), styled(("∴ ", MUTED)), wraps=False
                ),
                quote(text.rstrip(), MUTED, lead="    ", folded=True),
            ]
        case transcript.ToolCall():
            call = styled((flat(event.name), BOLD), f" {flat(event.summary)}")
            return [
                Paragraph(call, styled(("▸ ", LIVE)), wraps=False),
                quote(event.input, MUTED, lead="    ", folded=True),
            ]
        case transcript.ToolResult():
            return _result(event.output.rstrip(), event.is_error)
        case transcript.Notice(kind, text):
            return [quote(text, MUTED if kind == "info" else CAUTION, lead=("! ", CAUTION))]
        case transcript.Receipt():
            return []
        case transcript.RunEnded(ok, text):
            return [say(text or "Finished", lead=tick(ok) + " ")]


def _result(output: str, is_error: bool) -> list[Paragraph]:
    style, rest = BAD if is_error else MUTED, output.count("\n")
    first = flat(output[:400].partition("\n")[0]) or "no output"
    lead = styled(("  └ ", MUTED), ("✗ " if is_error else "", BAD))
    size = f"{counted(rest + 1, 'line')}: " if rest else ""
    whole = [quote(output, style, lead="    ", folded=True)] if rest or len(output) > 40 else []
    return [Paragraph(styled((size + first, style)), lead, wraps=False), *whole]
