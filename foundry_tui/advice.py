"""Finding the commands that a screen tells the owner to run, so that one key can run them."""

from collections.abc import Iterator
from typing import Any

from textual.binding import Binding
from textual.content import Content
from textual.screen import Screen
from textual.widget import Widget
from textual.widgets import Static

from foundry_tui import commands

RUN_ADVICE = Binding(
    "ctrl+r", "run_advice", "Run it", tooltip="Runs the command that is shown", priority=True
)


class Advises:
    """For the app, and for a widget that draws its own text."""

    def advice(self) -> list[str]:
        raise NotImplementedError


def advice_in(text: Content) -> list[str]:
    """A command is quoted, or is a line or a styled stretch of its own, as code in a report is."""
    plain = text.plain
    alone = [plain, *(plain[it.start : it.end] for it in text.spans)] if "foundry " in plain else []
    return [*commands.named_in(plain), *filter(commands.is_runnable, map(str.strip, alone))]


def advice_on(screen: Screen[Any]) -> list[str]:
    """That of recent toasts comes first."""
    told = screen.app.advice() if isinstance(screen.app, Advises) else []
    return list(dict.fromkeys([*told, *_within(screen)]))


def _within(widget: Widget) -> Iterator[str]:
    if isinstance(widget, Advises):
        yield from widget.advice()
    elif isinstance(widget, Static) and isinstance(widget.content, Content):
        yield from advice_in(widget.content)
    for child in widget.displayed_children:
        yield from _within(child)
