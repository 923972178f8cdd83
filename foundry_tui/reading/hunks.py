"""One file's part of a diff: the numbers of each line, and which line replaced which.

The text stays on disk. A file is indexed when it is first looked at.
"""

import re
from array import array
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, NamedTuple

from engine.control.work.diffs import ChangedFile

NOTHING = -1
"""In place of the index of a line."""

_HEADING = re.compile(rb"@@ -(\d+)\S* \+(\d+)")
_WORD = re.compile(rb"\w+")
_LONGEST_LINE = 1 << 13
_MOST_COMPARED = 20


class Line(NamedTuple):
    sign: str
    """`+`, `-`, a space, or `@` for the heading of a hunk."""
    old: int
    new: int
    """On the side that lacks the line, the number of the next one there."""
    text: str
    beyond: int
    """How many more bytes it has than were read."""
    ends_in_newline: bool


class _Index:
    def __init__(self, diff: BinaryIO, file: ChangedFile) -> None:
        self.signs = bytearray()
        self.starts, self.stops = array("q"), array("q")
        self.old, self.new = array("i"), array("i")
        self.unterminated: set[int] = set()
        self._number(diff, file)
        self.partners = array("i", [NOTHING]) * len(self.signs)
        self._pair(diff)

    def _number(self, diff: BinaryIO, file: ChangedFile) -> None:
        at, old, new = diff.seek(file.start), 0, 0
        while at < file.stop and (line := diff.readline(_LONGEST_LINE)):
            start, at, sign, rest = at, at + len(line), line[:1], line
            while not rest.endswith(b"\n") and (rest := diff.readline(1 << 20)):
                at += len(rest)
            if sign == b"\\":
                self.unterminated.add(len(self.signs) - 1)
                continue
            if sign == b"@" and (heading := _HEADING.match(line)):
                old, new = int(heading[1]), int(heading[2])
            self.signs += sign if sign in b"+-@" else b" "
            self.starts.append(start)
            self.stops.append(at)
            self.old.append(old)
            self.new.append(new)
            old += sign not in b"+@"
            new += sign not in b"-@"

    def _pair(self, diff: BinaryIO) -> None:
        """In order. Where a few lines became a different number, by the words that they share."""

        def words(at: int) -> set[bytes]:
            diff.seek(self.starts[at])
            return set(_WORD.findall(diff.readline(_LONGEST_LINE)))

        for run in re.finditer(rb"(-+)(\+*)", self.signs):
            few, many = sorted((range(*run.span(1)), range(*run.span(2))), key=len)
            chosen: Sequence[int] = many
            if 0 < len(few) < len(many) <= _MOST_COMPARED:
                chosen = [many[at] for at in _likest([*map(words, few)], [*map(words, many)])]
            for one, other in zip(few, chosen, strict=False):
                self.partners[one], self.partners[other] = other, one


class Hunks:
    def __init__(self, diff: Path, file: ChangedFile) -> None:
        self.file = file
        self._diff = diff

    def __len__(self) -> int:
        return len(self._index.signs)

    def __getitem__(self, at: int) -> Line:
        index = self._index
        size, sign = index.stops[at] - index.starts[at], chr(index.signs[at])
        with self._diff.open("rb", buffering=0) as diff:
            diff.seek(index.starts[at])
            raw = diff.read(min(size, _LONGEST_LINE))
        text = raw.removesuffix(b"\n")[sign != "@" :].decode(errors="replace")
        ends = at not in index.unterminated
        return Line(sign, index.old[at], index.new[at], text, size - len(raw), ends)

    @cached_property
    def digits(self) -> int:
        """Of its highest line number."""
        index = self._index
        return len(str(max(10, *index.old[-1:], *index.new[-1:])))

    @property
    def first_change(self) -> int:
        """Of a line that was replaced, its replacement."""
        first = next((at for at, sign in enumerate(self._index.signs) if sign in b"+-"), 0)
        return max(first, self._index.partners[first])

    def partner(self, at: int) -> Line | None:
        """The line that it replaced, or that replaced it."""
        other = self._index.partners[at]
        return None if other == NOTHING else self[other]

    def nearest(self, number: int, *, removed: bool) -> int:
        numbers = self._index.old if removed else self._index.new
        return max(0, bisect_right(numbers, number) - 1)

    def find(self, number: int, *, removed: bool) -> int | None:
        if not self.file.lines:
            return None
        line = self[at := self.nearest(number, removed=removed)]
        found, signs = (line.old, " -") if removed else (line.new, " +")
        return at if found == number and line.sign in signs else None

    def holding(self, text: str) -> Iterator[int]:
        """In any case of letters."""
        wanted, index = text.lower(), self._index
        with self._diff.open("rb", buffering=1 << 20) as diff:
            for at, (start, stop) in enumerate(zip(index.starts, index.stops, strict=True)):
                diff.seek(start)
                raw = diff.read(min(stop - start, _LONGEST_LINE))
                if wanted in raw.decode(errors="replace").lower():
                    yield at

    @cached_property
    def side_by_side(self) -> tuple[Sequence[int], Sequence[int], Sequence[int]]:
        """The line on the left of each row, that on its right, and the row of each line."""
        signs, partners = self._index.signs, self._index.partners
        left, right, rows = array("i"), array("i"), array("i", [NOTHING]) * len(signs)

        def add(old: int, new: int) -> None:
            for at in {old, new} - {NOTHING}:
                rows[at] = len(left)
            left.append(old)
            right.append(new)

        for run in re.finditer(rb"(-*)(\+*)(.?)", signs):
            new = run.start(2)
            for old in range(*run.span(1)):
                for unpaired in range(new, partners[old]):
                    add(NOTHING, unpaired)
                add(old, partners[old])
                new = max(new, partners[old] + 1)
            for unpaired in range(new, run.end(2)):
                add(NOTHING, unpaired)
            if run[3]:
                add(run.start(3), run.start(3))
        return left, right, rows

    @cached_property
    def _index(self) -> _Index:
        with self._diff.open("rb", buffering=1 << 16) as diff:
            return _Index(diff, self.file)


def _likest(few: Sequence[set[bytes]], many: Sequence[set[bytes]]) -> Iterator[int]:
    """For each of the few, in order, the position of the one of the many most like it."""
    first = 0
    for done, words in enumerate(few):
        choices = many[first : len(many) - len(few) + done + 1]
        likeness = [len(words & other) / (len(words | other) or 1) for other in choices]
        first += likeness.index(max(likeness)) + 1
        yield first - 1
