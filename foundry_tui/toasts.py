"""What is announced as it starts to need the owner, and the advice that toasts have given."""

import time

from textual.app import App

from engine.control.work.board import Entry, Page
from engine.control.work.queue import Row
from foundry_tui import commands
from foundry_tui.screens.work.needs import summary_of
from foundry_tui.styles import flat
from foundry_tui.titles import title_of
from stores import times
from stores.text import shorten

_MOST_TOASTS = 2
_ADVICE_SECONDS = 30


class Alerts:
    def __init__(self, app: App[None], already: Page) -> None:
        self._app = app
        self._since = times.now()
        self._told = {(need.key, need.since) for need in map(summary_of, already.rows)}

    def consider(self, needs: Page) -> None:
        news = [entry for entry in needs.rows if self._is_news(entry)]
        if news:
            self._app.bell()
        if len(news) > _MOST_TOASTS:
            self._app.notify(f"{len(news)} more items need you.", severity="warning")
            return
        for entry in news:
            need = summary_of(entry)
            name = title_of(entry.objective) if isinstance(entry, Row) else flat(need.name)
            title = f"{name} needs you"
            self._app.notify(shorten(flat(need.reason), 140), title=title, severity="warning")

    def _is_news(self, entry: Entry) -> bool:
        need = summary_of(entry)
        if need.since < self._since or (need.key, need.since) in self._told:
            return False
        self._told.add((need.key, need.since))
        return True


class RecentAdvice:
    """The commands in the last toast that named any. They outlast it, since it goes so soon."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._until = 0.0

    def note(self, message: str) -> None:
        if lines := commands.named_in(message):
            self._lines, self._until = lines, time.monotonic() + _ADVICE_SECONDS

    def forget(self) -> None:
        self._lines = []

    @property
    def lines(self) -> list[str]:
        return self._lines if time.monotonic() < self._until else []
