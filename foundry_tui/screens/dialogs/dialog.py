"""The frame of every dialog."""

from typing import ClassVar, TypeVar

from textual.app import ComposeResult
from textual.containers import Vertical
from textual.screen import ModalScreen

from foundry_tui.ink import flat, ink, stylesheet
from foundry_tui.keys import Keys, key
from foundry_tui.widgets.key_bar import KeyBar

T = TypeVar("T")


class Dialog(ModalScreen[T]):
    DEFAULT_CSS = stylesheet(__file__)
    BINDINGS: ClassVar[Keys] = [key("escape", "back", "Close")]

    def __init__(self, title: str) -> None:
        super().__init__()
        self._heading = title

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        with Vertical(id="frame") as frame:
            frame.border_title = ink(flat(self._heading))
            yield from self.body()
            yield KeyBar()

    def action_back(self) -> None:
        self.dismiss()
