"""A toast and the bell when something starts to need the owner."""

from textual.app import App

from engine.control.board import Page
from foundry_tui.ink import flat
from stores import times
from stores.text import shorten

_MOST_TOASTS = 2


class Alerts:
    def __init__(self, app: App[None], already: Page) -> None:
        self._app = app
        self._since = times.now()
        self._told = {(row.item.id, row.item.placed_at) for row in already.rows}

    def consider(self, needs: Page) -> None:
        recent = (row.item for row in needs.rows if row.item.placed_at >= self._since)
        news = [item for item in recent if (item.id, item.placed_at) not in self._told]
        self._told.update((item.id, item.placed_at) for item in news)
        if news:
            self._app.bell()
        if len(news) > _MOST_TOASTS:
            self._app.notify(f"{len(news)} more items need you.", severity="warning")
            return
        for item in news:
            title = f"{flat(item.project)} needs you"
            self._app.notify(shorten(flat(item.reason), 140), title=title, severity="warning")
