"""A pager for long documents: it adds search, folding and moving by chapter."""

import asyncio
import re
from itertools import islice
from typing import ClassVar

from textual.binding import Binding
from textual.content import Content

from foundry_tui.keys import Keys, Obstacles, key
from foundry_tui.reading.document import Entry, Place
from foundry_tui.widgets.pager import Pager

_ROWS_ABOVE_A_MATCH = 2
_ENTRIES_AT_A_TIME = 2000


class Reader(Obstacles, Pager):
    BINDINGS: ClassVar[Keys] = [
        key("n", "find(False)", "Next match"),
        key("N", "find(True)", "Previous match", show=False),
        key("z", "fold", "Fold", "Shows or hides tool output and payloads"),
        Binding("right_square_bracket", "chapter(1)", "Next part", key_display="]"),
        Binding("left_square_bracket", "chapter(-1)", "Previous part", False, "["),
    ]

    def __init__(self, *, folds: bool) -> None:
        super().__init__()
        self._folds = folds
        self._wanted = ""
        self._match: Place | None = None
        self._asked_for: tuple[str, Place] | None = None

    @property
    def chapter(self) -> str | None:
        """The one at the top, or the one asked for if it is too near the end to get there."""
        if self._asked_for and self._asked_for[1] == self.place:
            return self._asked_for[0]
        return self.document.chapter_at(self.document.end if self.following else self.place)

    def obstacle(self, action: str) -> str | None:
        if action.startswith("find") and not self._wanted:
            return "Search with / first."
        if action.startswith("chapter") and len(self.document.chapters) < 2:
            return "This page has only one part."
        return "Nothing here folds." if action == "fold" and not self._folds else None

    def open_chapter(self, chapter: str) -> None:
        self.go_to(self.document.start_of(chapter))
        self._asked_for = chapter, self.place

    def search(self, text: str) -> None:
        self._wanted, self._match = text, None
        self.redraw()
        if text:
            self.action_find(backwards=False)

    def show_match(self, match: Place) -> None:
        in_view = match in self.in_view and not self.following
        self.go_to(self.place if in_view else self.document.back(match, _ROWS_ABOVE_A_MATCH))

    def action_find(self, backwards: bool) -> None:
        if not self.refuses(f"find({backwards})"):
            self.run_worker(self._find(backwards), exclusive=True)

    def action_fold(self) -> None:
        if not self.refuses("fold"):
            self.unfolded, self.exceptions = not self.unfolded, frozenset()
            self.redraw()

    def action_chapter(self, direction: int) -> None:
        keys = [chapter.key for chapter in self.document.chapters]
        if not self.refuses("chapter") and self.chapter is not None:
            self.open_chapter(
                keys[max(0, min(keys.index(self.chapter) + direction, len(keys) - 1))]
            )

    def lines(self) -> list[Content]:
        lines = super().lines()
        if not self._wanted:
            return lines
        pattern = re.compile(re.escape(self._wanted), re.IGNORECASE)
        return [
            line.highlight_regex(
                pattern, style="bold reverse" if at == self._match else "underline"
            )
            for at, line in zip(self.in_view, lines, strict=True)
        ]

    async def _find(self, backwards: bool) -> None:
        if not self.in_view:
            return
        document = self.document
        # A fresh search may match the very first row in view.
        top = self.place._replace(row=self.place.row - (not backwards))
        origin = self._match if self._match and self._match in self.in_view else top
        rows = self._rows_matching(origin.entry)
        rows = [row for row in rows if (row < origin.row if backwards else row > origin.row)]
        entry = origin.entry
        if not rows:
            looks = document.search(self._wanted, entry, backwards)

            def look_further() -> tuple[Entry, bool] | None:
                """Stops now and then, so that a search nobody wants any more can end."""
                look = None
                for look in islice(looks, _ENTRIES_AT_A_TIME):
                    if look[1]:
                        break
                return look

            while (look := await asyncio.to_thread(look_further)) and not look[1]:
                self.footnote("searching…")
            if look is None:
                self.notify(f"Nothing here matches “{self._wanted}”.", severity="warning")
                self.redraw()
                return
            entry = self.document.carried_over(Place(look[0]), document).entry
            rows = self._rows_matching(entry) or self._unfold(entry)
        self._match = Place(entry, rows[-1 if backwards else 0])
        self.show_match(self._match)

    def _rows_matching(self, entry: Entry) -> list[int]:
        rows = enumerate(self.document.rows_of(entry))
        return [number for number, row in rows if self._wanted.lower() in row.plain.lower()]

    def _unfold(self, entry: Entry) -> list[int]:
        """A phrase that wraps is on no one row, so the entry's first stands for it."""
        self.exceptions = self.exceptions - {entry} if self.unfolded else self.exceptions | {entry}
        self.redraw()
        return self._rows_matching(entry) or [0]
