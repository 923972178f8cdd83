"""A diff with a cursor. It knows where the owner is pointing, and changes nothing."""

from collections.abc import Iterator
from itertools import islice, takewhile
from typing import ClassVar, NamedTuple

from textual import events
from textual.binding import Binding
from textual.content import Content

from engine.control.work.diffs import ChangedFile
from engine.control.work.quotes import quote_of
from foundry_tui.keys import Keys, key
from foundry_tui.reading.diffs import Change, Heading, Rows, diff_chapters
from foundry_tui.reading.document import START, Document, Entry, Place
from foundry_tui.reading.hunks import Line
from foundry_tui.reading.passages import Chapter
from foundry_tui.reading.remarks import Remark
from foundry_tui.styles import BOLD, KEY, SELECTED, styled
from foundry_tui.widgets.reader import Reader
from stores.work.comments import Quote

_WIDE = 160
_ROOM_FOR_TWO_SIDES = 60
_ROWS_AROUND_THE_CURSOR = 2


class _Spot(NamedTuple):
    """A place that can be found again once the page is made afresh."""

    path: str | None
    line: Line | None
    in_heading: int


class DiffView(Reader):
    BINDINGS: ClassVar[Keys] = [
        key("V", "select", "Range", "Starts a range of lines, which moving extends"),
        key("J,shift+down", "extend(1)", "Range down", show=False),
        key("K,shift+up", "extend(-1)", "Range up", show=False),
        Binding("right_curly_bracket", "remark(1)", "Next remark", key_display="}"),
        Binding("left_curly_bracket", "remark(-1)", "Previous remark", False, "{"),
        key("w", "sides", "Side by side", "Or one above the other again", show=False),
    ]

    def __init__(self) -> None:
        super().__init__(folds=False)
        self.change = Change()
        self.cursor = START
        self.range_start: Entry | None = None
        self._chosen_sides: bool | None = None
        self._has_sides = False

    @property
    def chapter(self) -> str | None:
        return self.document.chapter_at(self.cursor)

    @property
    def file(self) -> ChangedFile | None:
        return self.change.files[int(self.chapter)].file if self.chapter else None

    @property
    def line(self) -> Line | None:
        """Side by side, the one on the right if there is one."""
        return next(reversed([*self._lines_at(self.cursor.entry)]), None)

    @property
    def remarks(self) -> list[Remark]:
        """Those at the cursor."""
        at = self.cursor.entry.at
        match self.document.passage_of(self.cursor.entry):
            case Rows() as rows:
                return [it for line in rows.lines_at(at) for it in rows.remarks.get(line, ())]
            case Heading() as heading if at:
                return [heading.remarks[at - 1]]
        return []

    def quote(self) -> Quote | None:
        """The chosen lines as they now read, or as they read before if all were removed."""
        first, last = self._range()
        entries = takewhile(lambda it: it <= last, self.document.entries_from(first))
        chosen = [line for entry in entries for line in self._lines_at(entry)]
        new = {line.new: line.text for line in chosen if line.sign in " +"}
        old = {line.old: line.text for line in chosen if line.sign == "-"}
        if not (self.file and (new or old)):
            return None
        return quote_of(self.file.path, new or old, self.change.commit, removed=not new)

    def present(self, change: Change) -> None:
        """The cursor keeps to its line, and to its row on the screen."""
        has_sides = self._wants_sides()
        if (change, has_sides) == (self.change, self._has_sides):
            return
        spot, start = (
            self._spot(self.cursor.entry),
            self.range_start and self._spot(self.range_start),
        )
        row = sum(place < self.cursor for place in self.in_view)
        self.change, self._has_sides = change, has_sides
        self.document = Document(
            diff_chapters(change, side_by_side=has_sides, colour=not self.app.no_color)
        )
        self._match = None
        if found := self._entry_of(spot):
            self.range_start = start and self._entry_of(start)
            self._lay_out()
            self.point_at(Place(found), top=self.document.back(Place(found), row))
        else:
            self.open_chapter(self.document.chapters[0].key)

    def point_at(self, place: Place, top: Place | None = None) -> None:
        """A range ends when the cursor leaves its file's lines."""
        if self.range_start and self.range_start.passage != place.entry.passage:
            self.range_start = None
        self.cursor = place
        self.go_to(top or self.place)

    def open_chapter(self, chapter: str) -> None:
        top = self.document.start_of(chapter)
        entry = Entry(top.entry.passage + 1, 0)
        rows = self.document.passage_of(entry)
        if isinstance(rows, Rows) and rows.end:
            self.point_at(Place(entry._replace(at=rows.row_of(rows.hunks.first_change))), top)
        else:
            self.point_at(top, top)

    def show_match(self, match: Place) -> None:
        self.point_at(match)

    def obstacle(self, action: str) -> str | None:
        if action.startswith(("select", "extend")) and self.line is None:
            return "Move to a line first."
        if action.startswith("remark") and not self.change.remarks:
            return "It has no findings or comments."
        if action == "sides" and self.size.width < _ROOM_FOR_TWO_SIDES:
            return "The terminal is too narrow for two sides."
        return super().obstacle(action)

    def action_move(self, rows: int) -> None:
        place = self.cursor
        for _ in range(abs(rows)):
            beside = self._beside(place, 1 if rows > 0 else -1)
            if self.range_start is None or beside.entry.passage == place.entry.passage:
                place = beside
        self.point_at(place)

    def action_leaf(self, direction: int) -> None:
        rows = direction * max(1, self.size.height - 1)
        cursor = self._rows_on(self.cursor, rows)
        if self._is_gap(cursor.entry):
            cursor = self._beside(cursor, -1)
        self.point_at(cursor, top=self._rows_on(self.place, rows))

    def action_jump(self, to_end: bool) -> None:
        self.point_at(self._beside(self.document.end, -1) if to_end else START)

    def action_select(self) -> None:
        if not self.refuses("select"):
            self.range_start = None if self.range_start else self.cursor.entry
            self.point_at(self.cursor)

    def action_extend(self, direction: int) -> None:
        if not self.refuses("extend"):
            self.range_start = self.range_start or self.cursor.entry
            self.action_move(direction)

    def action_remark(self, direction: int) -> None:
        if not self.refuses("remark"):
            every, here = sorted(set(self._entries_with_remarks()))[::direction], self.cursor.entry
            further = (it for it in every if (it > here if direction > 0 else it < here))
            self.point_at(Place(next(further, every[0])))

    def action_sides(self) -> None:
        if not self.refuses("sides"):
            self._chosen_sides = not self._has_sides
            self.present(self.change)

    def on_resize(self) -> None:
        if self.document.chapters:
            self.present(self.change)

    def on_click(self, event: events.Click) -> None:
        event.prevent_default()
        offset = event.get_content_offset(self)
        for place in self.in_view[offset.y : offset.y + 1] if offset else ():
            if not self._is_gap(place.entry):
                self.point_at(place)

    def lines(self) -> list[Content]:
        self._lay_out()
        if self.document.chapters:
            self._bring_the_cursor_into_view()
        lines, (first, last) = super().lines(), self._range()
        return [
            self._marked(line, place) if first <= place.entry <= last else line
            for place, line in zip(self.in_view, lines, strict=True)
        ]

    def _marked(self, line: Content, place: Place) -> Content:
        here = self.cursor if self._is_tall(self.cursor.entry) else Place(self.cursor.entry)
        mark = "▸" if place == here else "┃" if self.range_start else " "
        row = styled((mark, KEY), line[1:]).truncate(self.size.width, pad=True)
        # Without colour, it is the changed words that are reversed.
        return row.stylize_before(BOLD if self.app.no_color else SELECTED)

    def _bring_the_cursor_into_view(self) -> None:
        document, entry = self.document, self.cursor.entry
        is_tall = self._is_tall(entry)
        here = self.cursor if is_tall else Place(entry)
        spare = self.size.height - (1 if is_tall else len(document.rows_of(entry)))
        margin = min(_ROWS_AROUND_THE_CURSOR, spare // 2)
        self.place = min(self.place, document.back(here, margin))
        if self._rows_on(self.place, spare - margin) < here:
            self.place = document.back(here, spare - margin)

    def _lay_out(self) -> None:
        self.document.lay_out(max(1, self.size.width), self.unfolded, self.exceptions)

    def _wants_sides(self) -> bool:
        width = self.app.size.width
        wanted = width >= _WIDE if self._chosen_sides is None else self._chosen_sides
        return wanted and width >= _ROOM_FOR_TWO_SIDES

    def _range(self) -> tuple[Entry, Entry]:
        ends = (self.range_start or self.cursor.entry, self.cursor.entry)
        return min(ends), max(ends)

    def _beside(self, place: Place, direction: int) -> Place:
        """The next line, or the next row of one that is too tall to be seen whole."""
        document, entry = self.document, place.entry
        if self._is_tall(entry) and 0 <= place.row + direction < len(document.rows_of(entry)):
            return Place(entry, place.row + direction)
        onward = islice(document.entries_from(entry), 1, None)
        others = onward if direction > 0 else document.entries_before(entry)
        return next((Place(it) for it in others if not self._is_gap(it)), place)

    def _rows_on(self, place: Place, rows: int) -> Place:
        if rows < 0:
            return self.document.back(place, -rows)
        return [place, *(at for at, _ in islice(self.document.rows_from(place), rows + 1))][-1]

    def _is_tall(self, entry: Entry) -> bool:
        return not self._is_gap(entry) and len(self.document.rows_of(entry)) > self.size.height

    def _is_gap(self, entry: Entry) -> bool:
        return not isinstance(self.document.passage_of(entry), Rows | Heading)

    def _lines_at(self, entry: Entry) -> Iterator[Line]:
        if isinstance(rows := self.document.passage_of(entry), Rows):
            yield from (rows.hunks[line] for line in rows.lines_at(entry.at))

    def _entries_with_remarks(self) -> Iterator[Entry]:
        for index, passage in enumerate(self.document.passages):
            if isinstance(passage, Heading):
                yield from (Entry(index, at) for at in range(1, passage.end))
            elif isinstance(passage, Rows):
                yield from (Entry(index, passage.row_of(line)) for line in passage.remarks)

    def _spot(self, entry: Entry) -> _Spot:
        lines = [*self._lines_at(entry)]
        return _Spot(self.file.path if self.file else None, lines[-1] if lines else None, entry.at)

    def _entry_of(self, spot: _Spot) -> Entry | None:
        def is_its(chapter: Chapter) -> bool:
            return bool(chapter.key) and self.change.files[int(chapter.key)].file.path == spot.path

        chapters = [*filter(is_its, self.document.chapters)]
        if not chapters:
            return None
        chapter = next((it for it in chapters if it.key == self.chapter), chapters[0])
        heading, rows, _ = chapter.passages
        index = self.document.start_of(chapter.key).entry.passage
        if spot.line and isinstance(rows, Rows) and rows.end:
            removed = spot.line.sign == "-"
            line = rows.hunks.nearest(spot.line.old if removed else spot.line.new, removed=removed)
            return Entry(index + 1, rows.row_of(line))
        return Entry(index, min(spot.in_heading, heading.end - 1))
