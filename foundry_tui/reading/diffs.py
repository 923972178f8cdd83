"""A change, with a chapter for each file."""

from collections.abc import Sequence
from pathlib import Path

from textual.content import Content

from engine.control.work.diffs import ChangedFile
from foundry_tui.reading.passages import (
    GAP,
    Chapter,
    FileLines,
    Notes,
    Paragraph,
    Passage,
    quote,
    say,
)
from foundry_tui.styles import BAD, BOLD, GOOD, LIVE, MUTED, dotted, flat, styled

_STYLES = {"+": GOOD, "-": BAD}


def diff_chapters(diff: Path, files: Sequence[ChangedFile]) -> list[Chapter]:
    return [_chapter(diff, file) for file in files]


def tally(files: Sequence[ChangedFile]) -> Content:
    added, removed = sum(file.added for file in files), sum(file.removed for file in files)
    counts = [
        styled((f"+{added:,}" * bool(added), GOOD)),
        styled((f"−{removed:,}" * bool(removed), BAD)),
    ]
    return Content(" ").join(filter(None, counts))


def _chapter(diff: Path, file: ChangedFile) -> Chapter:
    counts = tally([file])
    heading = dotted((file.path, BOLD), counts, *((remark, MUTED) for remark in file.remarks))
    passages: list[Passage] = [
        Notes.of(say(heading, lead=("■ ", LIVE))),
        FileLines(diff, _draw, file.stop - file.start, file.start),
        Notes.of(GAP),
    ]
    # A file that becomes a link appears twice.
    key = f"{file.path} {file.remarks}"
    return Chapter(key, passages, styled(flat(file.path)), counts)


def _draw(line: bytes) -> list[Paragraph]:
    text = line.decode(errors="replace").rstrip("\r\n")
    sign = text[:1]
    if sign == "@":
        return [quote(text, LIVE, lead="  ")]
    style = _STYLES.get(sign, "")
    return [quote(text[1:], style, lead=(f"{sign:<2}", style))]
