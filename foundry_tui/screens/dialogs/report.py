"""A dialog that is only for reading."""

from collections.abc import Sequence
from typing import ClassVar

from textual.app import ComposeResult

from foundry_tui.keys import Keys, key
from foundry_tui.reading.passages import Paragraph, page
from foundry_tui.screens.dialogs.dialog import Dialog
from foundry_tui.styles import stylesheet
from foundry_tui.widgets.pager import Pager

_FRAME_AND_SLACK = 8


class ReportDialog(Dialog[None]):
    DEFAULT_CSS = stylesheet(__file__)
    BINDINGS: ClassVar[Keys] = [key("escape,enter,q,question_mark", "back", "Close")]

    def __init__(self, title: str, paragraphs: Sequence[Paragraph]) -> None:
        super().__init__(title)
        self._paragraphs = paragraphs

    def body(self) -> ComposeResult:
        pager = Pager()
        pager.show(page(*self._paragraphs))
        yield pager

    def on_mount(self) -> None:
        self.query_one("#frame").styles.height = len(self._paragraphs) + _FRAME_AND_SLACK
