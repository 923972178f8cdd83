"""Asking before something that is hard to undo."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import Static

from foundry_tui.keys import Keys, key
from foundry_tui.screens.dialogs.dialog import Dialog


class Confirm(Dialog[bool]):
    BINDINGS: ClassVar[Keys] = [
        key("y,enter", "agree", "Yes"),
        key("n,escape", "back", "No"),
    ]

    def __init__(self, question: str, consequence: Content) -> None:
        super().__init__(question)
        self._consequence = consequence

    def body(self) -> ComposeResult:
        yield Static(self._consequence)

    def action_agree(self) -> None:
        self.dismiss(True)
