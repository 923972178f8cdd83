"""A field for a few lines of prose."""

from typing import ClassVar

from textual.widgets import TextArea

from foundry_tui.keys import Keys, key
from foundry_tui.styles import stylesheet
from foundry_tui.terminal import edit_text
from stores.errors import FoundryError


class Composer(TextArea):
    DEFAULT_CSS = stylesheet(__file__)
    BINDINGS: ClassVar[Keys] = [
        key("ctrl+g", "edit", "Editor"),
        key("ctrl+j", "new_line", "New line"),
    ]

    def __init__(self, value: str = "", placeholder: str = "") -> None:
        super().__init__(value, compact=True, highlight_cursor_line=False, placeholder=placeholder)
        self.cursor_blink = False

    @property
    def value(self) -> str:
        return self.text

    def on_mount(self) -> None:
        self.move_cursor(self.document.end)

    def action_new_line(self) -> None:
        self.insert("\n")

    def action_edit(self) -> None:
        self.run_worker(self._edit(), exclusive=True)

    async def _edit(self) -> None:
        try:
            self.text = await edit_text(self.app, self.text)
        except (FoundryError, OSError) as error:
            self.notify(str(error), severity="error")
        self.move_cursor(self.document.end)
        self.focus()
