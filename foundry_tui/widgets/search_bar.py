"""The line that opens under a screen for `/`."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.message import Message
from textual.widgets import Input, Label

from foundry_tui.keys import Keys, key
from foundry_tui.styles import KEY, styled, stylesheet


class SearchBar(Horizontal):
    """Its field posts `Input.Changed` and `Input.Submitted`."""

    DEFAULT_CSS = stylesheet(__file__)
    BINDINGS: ClassVar[Keys] = [key("escape", "abandon", "Clear")]

    class Abandoned(Message):
        pass

    def __init__(self, placeholder: str) -> None:
        super().__init__()
        self.field = Input(placeholder=placeholder, compact=True, select_on_focus=False)
        self.field.cursor_blink = False
        self.display = False

    def compose(self) -> ComposeResult:
        yield Label(styled(("/", KEY)))
        yield self.field

    def open(self) -> None:
        self.display = True
        self.screen.set_focus(self.field)

    def action_abandon(self) -> None:
        self.field.value = ""
        self.display = False
        self.post_message(self.Abandoned())
