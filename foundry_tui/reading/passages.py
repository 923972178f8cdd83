"""A document is chapters of passages, and a passage is entries that can be read in any order.

A file's entries are its lines, addressed by byte offset. Nothing is indexed, so a file of any
size opens at once, at either end, and may still be growing.
"""

import re
from array import array
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Protocol

from textual.content import Content

from foundry_tui.styles import MUTED, Part, styled
from stores.formats import limits

_LONGEST_LINE = limits.LINE
_LONGEST_PARAGRAPH = 100_000
_BLOCK = 1 << 14


@dataclass(frozen=True)
class Paragraph:
    text: Content
    lead: Content = field(default_factory=Content)
    """Goes before the first row. Later rows hang under the text."""
    folded: bool = False
    """Hidden until its entry is unfolded."""
    wraps: bool = True
    lay_out: Callable[[int], list[Content]] | None = None
    """Makes its rows for a width, in place of wrapping its text."""


def say(*parts: Part, lead: Part = "") -> Paragraph:
    return Paragraph(styled(*parts), styled(lead))


def quote(text: str, style: str = "", *, lead: Part = "", folded: bool = False) -> Paragraph:
    """For text that may be of any length."""
    beyond = len(text) - _LONGEST_PARAGRAPH
    note = f" … and {beyond:,} more characters" if beyond > 0 else ""
    return Paragraph(
        styled((text[:_LONGEST_PARAGRAPH], style), (note, MUTED)), styled(lead), folded
    )


GAP = say()


class Passage(Protocol):
    @property
    def end(self) -> int:
        """Entries have addresses from 0 up to this."""

    def read(self, at: int) -> tuple[Sequence[Paragraph], int]:
        """An entry, and the address of the next."""

    def before(self, at: int) -> int:
        """The address of the last entry that starts before `at`."""

    def candidates(self, text: str) -> Sequence[int]:
        """In order, the entries that might show this text. It may be slow."""


@dataclass(frozen=True)
class Notes:
    """Entries that are held in memory."""

    entries: Sequence[Sequence[Paragraph]]

    @classmethod
    def of(cls, *paragraphs: Paragraph) -> "Notes":
        return cls([[paragraph] for paragraph in paragraphs])

    @property
    def end(self) -> int:
        return len(self.entries)

    def read(self, at: int) -> tuple[Sequence[Paragraph], int]:
        return self.entries[at], at + 1

    def before(self, at: int) -> int:
        return at - 1

    def candidates(self, text: str) -> Sequence[int]:
        return range(self.end)


@dataclass(frozen=True)
class FileLines:
    """The lines in `end` bytes of a file, from `start`."""

    path: Path
    draw: Callable[[bytes], Sequence[Paragraph]]
    end: int
    start: int = 0

    @classmethod
    def whole(
        cls, path: Path, draw: Callable[[bytes], Sequence[Paragraph]], *, growing: bool = False
    ) -> "FileLines":
        """The last line of a growing file is left out until it is finished."""
        try:
            size = path.stat().st_size
        except OSError:
            size = 0
        return cls(path, draw, cls(path, draw, size).before(size + 1) if growing else size)

    def read(self, at: int) -> tuple[Sequence[Paragraph], int]:
        with suppress(OSError), self.path.open("rb") as file:
            file.seek(self.start + at)
            if line := file.readline(min(_LONGEST_LINE, self.end - at)):
                return self.draw(line), at + len(line)
        return (), self.end  # It has been pruned since.

    def before(self, at: int) -> int:
        stop, floor = at - 1, max(0, at - _LONGEST_LINE)
        with suppress(OSError), self.path.open("rb") as file:
            while stop > floor:
                begin = max(floor, stop - _BLOCK)
                file.seek(self.start + begin)
                if (found := file.read(stop - begin).rfind(b"\n")) >= 0:
                    return begin + found + 1
                stop = begin
        return floor

    def candidates(self, text: str) -> Sequence[int]:
        # Only letters and digits are sure to be spelt the same inside a line of JSON.
        clue = max(re.findall("[a-z0-9]+", text.lower()), key=len, default="")
        return _lines_with(self, clue.encode())


@lru_cache(maxsize=4)
def _lines_with(lines: FileLines, clue: bytes) -> Sequence[int]:
    found, at = array("q"), 0
    # Small reads would let go of the interpreter so often that the screen could never claim it.
    with suppress(OSError), lines.path.open("rb", buffering=1 << 20) as file:
        file.seek(lines.start)
        while line := file.readline(min(_LONGEST_LINE, lines.end - at)):
            if clue in line.lower():
                found.append(at)
            at += len(line)
    return found


@dataclass(frozen=True)
class Chapter:
    key: str
    passages: Sequence[Passage]
    title: Content = field(default_factory=Content)
    note: Content = field(default_factory=Content)


def page(*paragraphs: Paragraph) -> list[Chapter]:
    """A document that is only these paragraphs."""
    return [Chapter("", [Notes.of(*paragraphs)])]


def plain_line(line: bytes) -> list[Paragraph]:
    return [quote(line.decode(errors="replace").rstrip("\r\n"))]
