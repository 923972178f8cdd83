"""Walking a document by rows of the screen, from any place and in either direction."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from textual.content import Content

from foundry_tui.reading.passages import Chapter, Paragraph, Passage

# A long run of entries that show nothing must not hold up the loop.
_MOST_ENTRIES = 2000
_MOST_REMEMBERED = 500
# With less room than this beside its label, text goes under it.
_NARROWEST_COLUMN = 22


class Entry(NamedTuple):
    passage: int
    at: int


class Place(NamedTuple):
    entry: Entry
    row: int = 0


START = Place(Entry(0, 0))


class Document:
    def __init__(self, chapters: Sequence[Chapter] = ()) -> None:
        self.chapters = chapters
        self.passages = [passage for chapter in chapters for passage in chapter.passages]
        self._names = [(c.key, n) for c in chapters for n in range(len(c.passages))]
        self._laid_out: dict[Entry, tuple[list[Content], int]] = {}
        self._width = 1
        self._unfolded = False
        self._exceptions: frozenset[Entry] = frozenset()
        self.end = Place(Entry(len(self.passages), 0))

    def lay_out(self, width: int, unfolded: bool, exceptions: frozenset[Entry]) -> None:
        """`exceptions` are the entries that are folded the other way."""
        if (width, unfolded, exceptions) != (self._width, self._unfolded, self._exceptions):
            self._width, self._unfolded, self._exceptions = width, unfolded, exceptions
            self._laid_out.clear()

    def rows_from(self, place: Place) -> Iterator[tuple[Place, Content]]:
        for entry in islice(self.entries_from(place.entry), _MOST_ENTRIES):
            rows = self.rows_of(entry)
            first = max(0, min(place.row, len(rows) - 1)) if entry == place.entry else 0
            yield from ((Place(entry, row), rows[row]) for row in range(first, len(rows)))

    def back(self, place: Place, rows: int) -> Place:
        """The place so many rows earlier, or the start."""
        entry, row = place.entry, place.row - rows
        earlier = islice(self.entries_before(entry), _MOST_ENTRIES)
        while row < 0 and (previous := next(earlier, None)):
            entry, row = previous, row + len(self.rows_of(previous))
        return Place(entry, max(0, row))

    def rows_of(self, entry: Entry) -> list[Content]:
        return self._lay(entry)[0]

    def passage_of(self, entry: Entry) -> Passage | None:
        return self.passages[entry.passage] if entry.passage < len(self.passages) else None

    def chapter_at(self, place: Place) -> str | None:
        return (
            self._names[min(place.entry.passage, len(self._names) - 1)][0] if self._names else None
        )

    def start_of(self, chapter: str) -> Place:
        return Place(Entry(self._names.index((chapter, 0)), 0))

    def fraction_before(self, place: Place) -> float:
        sizes = [passage.end for passage in self.passages]
        return (sum(sizes[: place.entry.passage]) + place.entry.at) / max(1, sum(sizes))

    def carried_over(self, place: Place, earlier: "Document") -> Place:
        """The same place in this, a newer edition."""
        names = earlier._names[place.entry.passage :]
        if not names or names[0] not in self._names:
            return Place(Entry(min(place.entry.passage, len(self.passages)), 0))
        index = self._names.index(names[0])
        passage = self.passages[index]
        at = passage.before(min(place.entry.at + 1, passage.end)) if passage.end else 0
        return Place(Entry(index, at), place.row)

    def search(self, text: str, origin: Entry, backwards: bool) -> Iterator[tuple[Entry, bool]]:
        """The entries beyond `origin` that might hold the text, and whether each does.

        It goes round the end, and finishes with `origin`. It is safe to run in a thread.
        """
        count = len(self.passages)
        for turn in range(count + 1 if count else 0):
            index = (origin.passage + (-turn if backwards else turn)) % count
            passage = self.passages[index]
            found = passage.candidates(text)
            if turn in (0, count):
                cut = (bisect_left if backwards else bisect_right)(found, origin.at)
                found = found[:cut] if backwards == (turn == 0) else found[cut:]
            for at in reversed(found) if backwards else found:
                shown = (each.lead.plain + each.text.plain for each in passage.read(at)[0])
                yield Entry(index, at), any(text.lower() in words.lower() for words in shown)

    def entries_from(self, first: Entry) -> Iterator[Entry]:
        for index in range(first.passage, len(self.passages)):
            at = first.at if index == first.passage else 0
            while at < self.passages[index].end:
                yield Entry(index, at)
                at = self._lay(Entry(index, at))[1]

    def entries_before(self, first: Entry) -> Iterator[Entry]:
        for index in reversed(range(min(first.passage + 1, len(self.passages)))):
            passage = self.passages[index]
            at = first.at if index == first.passage else passage.end
            while at > 0:
                at = passage.before(at)
                yield Entry(index, at)

    def _lay(self, entry: Entry) -> tuple[list[Content], int]:
        if entry not in self._laid_out:
            if len(self._laid_out) >= _MOST_REMEMBERED:
                del self._laid_out[next(iter(self._laid_out))]
            paragraphs, following = self.passages[entry.passage].read(entry.at)
            unfolded = self._unfolded != (entry in self._exceptions)
            shown = (each for each in paragraphs if unfolded or not each.folded)
            rows = [row for each in shown for row in _wrapped(each, self._width)]
            self._laid_out[entry] = rows, following
        return self._laid_out[entry]


def _wrapped(paragraph: Paragraph, width: int) -> list[Content]:
    if paragraph.lay_out:
        return paragraph.lay_out(width)
    text, lead = paragraph.text, paragraph.lead
    room = max(1, width - lead.cell_length)
    if paragraph.wraps and room < _NARROWEST_COLUMN and lead.cell_length > 8:
        label = [lead.rstrip()] if lead.plain.strip() else []
        return [*label, *_wrapped(Paragraph(text, Content(" ")), width)]
    if not paragraph.wraps or ("\n" not in text.plain and text.cell_length <= room):
        return [lead + text.truncate(room, ellipsis=True)]
    first, *rest = text.wrap(room) or [text]
    return [lead + first, *(row.pad_left(lead.cell_length) for row in rest)]
