"""The frame of every dialog, and the simplest: one to confirm."""

from pathlib import Path
from typing import ClassVar, TypeVar

from rich.segment import Segment, Segments
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Static

from foundry_tui.keys import Keys, key
from foundry_tui.styles import flat, styled, stylesheet
from foundry_tui.widgets.key_bar import KeyBar

T = TypeVar("T")


class Dialog(ModalScreen[T]):
    DEFAULT_CSS = stylesheet(__file__)
    COMPONENT_CLASSES: ClassVar = {"dialog--behind"}
    BINDINGS: ClassVar[Keys] = [key("escape", "back", "Close")]

    def __init__(self, title: str) -> None:
        super().__init__()
        self._heading = title
        self.checkout: Path | None = None
        """Of the project that it is about, if that need not be the selected one."""

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        with Vertical(id="frame") as frame:
            frame.border_title = styled(flat(self._heading))
            yield from self.body()
            yield KeyBar()

    def render(self) -> Segments:
        """The screen behind, in one faint colour. Dimming each of its own takes thrice as long."""
        stack, faint = self.app.screen_stack, self.get_component_rich_style("dialog--behind")
        behind = stack[stack.index(self) - 1]._compositor.render_strips() if self in stack else []
        return Segments([Segment(line.text, faint) for line in behind], new_lines=True)

    def action_back(self) -> None:
        self.dismiss()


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
