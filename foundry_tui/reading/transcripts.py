"""An agent's transcript: its words in full, and its tool calls folded to a line each."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache

from engine.control.work.logs import TranscriptEvent, parse_line, transcript
from foundry_tui import message_wording
from foundry_tui.reading.passages import GAP, FileLines, Notes, Paragraph, Passage, quote, say
from foundry_tui.styles import ASKS, BAD, BOLD, CAUTION, LIVE, MUTED, flat, styled, tick
from stores.text import counted
from stores.work.items import Question
from stores.work.looks import Look
from stores.work.messages import Message
from stores.work.sessions import AgentSession

_MOST_LOOKED_AT = 50


def transcript_of(session: AgentSession, said: Sequence[Message] = ()) -> FileLines:
    """A message that the agent received while it ran stands where it was received."""
    heard = tuple(it for it in said if it.session_id == session.id and it.mid_run)
    draw = _reader(session.stream, heard)
    return FileLines.whole(session.transcript, draw, growing=session.ended_at is None)


def message_lines(message: Message) -> list[Paragraph]:
    status = (f"  {message_wording.status(message)}", MUTED if message.received_at else CAUTION)
    heading = say((message_wording.speaker(message), f"bold {ASKS}"), status, lead=("» ", ASKS))
    asked = _asked(message.answers) if message.answers and message.mid_run else []
    return [*asked, GAP, heading, quote(message.text, lead="  "), GAP]


def with_looks(lines: FileLines, looks: Sequence[Look]) -> list[Passage]:
    """Each look stands after the last line that it had read."""
    passages, start = list[Passage](), 0
    for look in sorted(looks, key=lambda it: it.offset):
        if (until := min(look.offset, lines.end)) > start:
            passages.append(replace(lines, start=start, end=until - start))
            start = until
        occasion = (f"  {flat(message_wording.occasion(look))}", MUTED)
        deed = say((message_wording.deed(look), f"bold {CAUTION}"), occasion, lead=("◇ ", CAUTION))
        said = [quote(look.text, lead="  ")] if look.text else []
        passages.append(Notes.of(GAP, deed, *said, GAP))
    return [*passages, replace(lines, start=start, end=lines.end - start)]


def question_lines(question: Question) -> list[Paragraph]:
    options = (say(it, lead=(f"    {n}  ", MUTED)) for n, it in enumerate(question.options, 1))
    return [*_asked(question.text), *options]


def _asked(text: str) -> list[Paragraph]:
    return [GAP, say(("It asked", f"bold {ASKS}"), lead=("? ", ASKS)), quote(text, lead="  ")]


def last_words(session: AgentSession, count: int) -> list[Paragraph]:
    lines, said = transcript_of(session), list[Paragraph]()
    at = lines.end
    for _ in range(_MOST_LOOKED_AT):
        if at <= 0 or len(said) >= count:
            break
        at = lines.before(at)
        said[:0] = [each for each in lines.read(at)[0] if each.text and not each.folded]
    return said[-count:]


@lru_cache  # So that two readings of an unchanged file are equal.
def _reader(stream: str, heard: tuple[Message, ...]) -> Callable[[bytes], list[Paragraph]]:
    # Any other program's output comes a line at a time, and is spaced as it was printed.
    gap = [] if stream == "command" else [GAP]
    return lambda line: [
        each for event in parse_line(stream, line) for each in _draw(event, gap, heard)
    ]


def _draw(
    event: TranscriptEvent, gap: list[Paragraph], heard: Sequence[Message]
) -> list[Paragraph]:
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
        case transcript.Receipt(id_):
            return [line for it in heard if it.id == id_ for line in message_lines(it)]
        case transcript.RunEnded(ok, text):
            return [say(text or "Finished", lead=tick(ok) + " ")]


def _result(output: str, is_error: bool) -> list[Paragraph]:
    style, rest = BAD if is_error else MUTED, output.count("\n")
    first = flat(output[:400].partition("\n")[0]) or "no output"
    lead = styled(("  └ ", MUTED), ("✗ " if is_error else "", BAD))
    size = f"{counted(rest + 1, 'line')}: " if rest else ""
    whole = [quote(output, style, lead="    ", folded=True)] if rest or len(output) > 40 else []
    return [Paragraph(styled((size + first, style)), lead, wraps=False), *whole]
