"""A view of a document. It stays where it is when the document changes, or follows its end."""

from collections.abc import Sequence
from itertools import islice

from textual import events
from textual.content import Content
from textual.message import Message

from foundry_tui.advice import Advises, advice_in
from foundry_tui.reading.document import START, Document, Entry, Place
from foundry_tui.reading.passages import Chapter, Notes
from foundry_tui.styles import LIVE, stylesheet
from foundry_tui.widgets.pane import Pane


class Pager(Advises, Pane):
    DEFAULT_CSS = stylesheet(__file__)

    class Scrolled(Message):
        pass

    def __init__(self, title: str = "", *, id: str | None = None) -> None:
        super().__init__(title, id=id)
        self.document = Document()
        self.place = START
        self.live = False
        """The document may grow."""
        self.following = False
        self.unfolded = False
        self.exceptions: frozenset[Entry] = frozenset()
        self.in_view: list[Place] = []
        self._subject: object = None
        self._advice: list[str] = []

    def advice(self) -> list[str]:
        return self._advice

    def show(self, chapters: Sequence[Chapter], subject: object = None) -> None:
        """A new `subject` is read from its start. The same one keeps its place."""
        if subject == self._subject and chapters == self.document.chapters:
            self.redraw()
            return
        earlier, self.document = self.document, Document(chapters)
        if subject == self._subject:
            self.place = self.document.carried_over(self.place, earlier)
        else:
            self.place, self.exceptions, self._subject = START, frozenset(), subject
        self.redraw()

    def go_to(self, place: Place) -> None:
        self.place, self.following = place, False
        self.redraw()
        self.post_message(self.Scrolled())

    def action_move(self, rows: int) -> None:
        if rows < 0:
            self.go_to(self.document.back(self.place, -rows))
            return
        ahead = list(islice(self.document.rows_from(self.place), rows + self.size.height + 1))
        if len(ahead) <= rows + self.size.height:
            self.action_jump(to_end=True)
        else:
            self.go_to(ahead[rows][0])

    def action_jump(self, to_end: bool) -> None:
        self.go_to(self.document.end if to_end else START)
        self.following = to_end and self.live
        self.redraw()

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) and offset.y < len(self.in_view):
            self.exceptions ^= {self.in_view[offset.y].entry}
            self.redraw()

    def lines(self) -> list[Content]:
        document, (width, height) = self.document, self.size
        document.lay_out(width, self.unfolded, self.exceptions)
        rows = [] if self.following else list(islice(document.rows_from(self.place), height + 1))
        if len(rows) < height:
            self.place = document.back(document.end, height)
            rows = list(islice(document.rows_from(self.place), height))
        self.in_view = [place for place, _ in rows[:height]]
        self._note_advice()
        if self.following and self.live:
            self.footnote(("● following", LIVE))
        elif len(rows) > height:
            where = f"{min(0.99, document.fraction_before(rows[-1][0])):.0%} ↓"
            self.footnote(where, " G to follow" if self.live else "")
        else:
            self.footnote("" if document.back(self.place, 1) == self.place else "end")
        return [row for _, row in rows[:height]]

    def _note_advice(self) -> None:
        """A transcript, a log or a diff only quotes others, so it advises nothing."""
        found = [
            line
            for entry in dict.fromkeys(place.entry for place in self.in_view)
            if isinstance(passage := self.document.passage_of(entry), Notes)
            for paragraph in passage.entries[entry.at]
            for line in advice_in(paragraph.text)
        ]
        if found != self._advice:
            self._advice = found
            self.refresh_bindings()
