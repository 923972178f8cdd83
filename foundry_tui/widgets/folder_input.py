"""A one-line field for a folder, which suggests the rest of its name."""

import asyncio
import os
from typing import ClassVar

from textual.binding import Binding
from textual.suggester import Suggester
from textual.widgets import Input

from foundry_tui.keys import Keys
from foundry_tui.text import clean


def _completed(typed: str) -> str | None:
    """None if it names a folder already, since a suggestion would then look like part of it."""
    parent, start = os.path.split(os.path.expanduser(typed))
    if not start or os.path.isdir(os.path.join(parent, start)):
        return None
    try:
        with os.scandir(parent or ".") as entries:
            names = [it.name for it in entries if it.name.startswith(start) and it.is_dir()]
    except (OSError, ValueError):
        return None
    found = min((name for name in names if clean(name) == name), default=None)
    return found and f"{typed}{found.removeprefix(start)}/"


class _Folders(Suggester):
    async def get_suggestion(self, value: str) -> str | None:
        return await asyncio.to_thread(_completed, value)


class FolderInput(Input):
    BINDINGS: ClassVar[Keys] = [Binding("tab", "complete", "Complete or next")]

    def __init__(self, value: str, placeholder: str) -> None:
        suggester = _Folders(use_cache=False, case_sensitive=True)
        super().__init__(value, placeholder, suggester=suggester, compact=True)

    def action_complete(self) -> None:
        if completed := _completed(self.value):
            self.value = completed
            self.cursor_position = len(completed)
        else:
            self.screen.focus_next()
