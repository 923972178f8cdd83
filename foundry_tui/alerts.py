"""A toast and the bell when something starts to need the owner."""

from textual.app import App

from engine.control.board import Page
from foundry_tui.ink import flat
from foundry_tui.screens.work.needs import gist
from stores import times
from stores.text import shorten

_MOST_TOASTS = 2


class Alerts:
    def __init__(self, app: App[None], already: Page) -> None:
        self._app = app
        self._since = times.now()
        self._told = {(need.key, need.since) for need in map(gist, already.rows)}

    def consider(self, needs: Page) -> None:
        recent = (need for need in map(gist, needs.rows) if need.since >= self._since)
        news = [need for need in recent if (need.key, need.since) not in self._told]
        self._told.update((need.key, need.since) for need in news)
        if news:
            self._app.bell()
        if len(news) > _MOST_TOASTS:
            self._app.notify(f"{len(news)} more items need you.", severity="warning")
            return
        for need in news:
            title = f"{flat(need.name)} needs you"
            self._app.notify(shorten(flat(need.reason), 140), title=title, severity="warning")
