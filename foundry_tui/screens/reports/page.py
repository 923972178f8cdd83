"""A pager that shows Markdown, and lays its tables out again when its width changes."""

from textual.content import Content

from foundry_tui.reading.document import Document
from foundry_tui.reading.markdown import render
from foundry_tui.reading.passages import page
from foundry_tui.widgets.pager import Pager


class MarkdownPage(Pager):
    def __init__(self) -> None:
        super().__init__()
        self._markdown = ""
        self._drawn = ("", 0)

    def read(self, markdown: str, subject: object) -> None:
        self._markdown = markdown
        self.show(self.document.chapters, subject)

    def lines(self) -> list[Content]:
        if self._drawn != (wanted := (self._markdown, self.size.width)):
            earlier, self._drawn = self.document, wanted
            self.document = Document(page(*render(*wanted)))
            self.place = self.document.carried_over(self.place, earlier)
        return super().lines()
