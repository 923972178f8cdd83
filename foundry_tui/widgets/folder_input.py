"""A one-line field for a folder, which suggests the rest of its name."""

import asyncio
import os
from typing import ClassVar

from textual.binding import Binding
from textual.suggester import Suggester
from textual.widgets import Input

from foundry_tui.keys import Keys
from foundry_tui.text import clean


def completions(typed: str) -> list[str]:
    """The folders that it could be the start of. Hidden ones need their dot."""
    start = os.path.basename(typed)
    try:
        with os.scandir(os.path.expanduser(os.path.dirname(typed)) or ".") as entries:
            names = [it.name for it in entries if it.name.startswith(start) and it.is_dir()]
    except (OSError, ValueError):
        return []
    shown = (name for name in names if (start or name[0] != ".") and clean(name) == name)
    return sorted(f"{typed}{name[len(start) :]}/" for name in shown)


class _Folders(Suggester):
    async def get_suggestion(self, value: str) -> str | None:
        return next(iter(await asyncio.to_thread(completions, value)), None)


class FolderInput(Input):
    BINDINGS: ClassVar[Keys] = [Binding("tab", "complete", "Complete")]

    def __init__(self, value: str, placeholder: str) -> None:
        suggester = _Folders(use_cache=False, case_sensitive=True)
        super().__init__(value, placeholder, suggester=suggester, compact=True)

    async def action_complete(self) -> None:
        """Takes the suggestion. Once the field names a folder, it goes on to the next."""
        typed = self.value
        is_whole = not typed or os.path.isdir(os.path.expanduser(typed))
        found = [] if is_whole else await asyncio.to_thread(completions, typed)
        if found:
            self.value = found[0]
            self.cursor_position = len(self.value)
        else:
            self.screen.focus_next()
