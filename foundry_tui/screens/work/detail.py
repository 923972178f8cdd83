"""The pane that follows the selection."""

from engine.control import Store, board, queue
from engine.control.queue import Detail, Row
from foundry_tui.ink import BOLD, MUTED, dotted, flat, ink
from foundry_tui.reading.passages import GAP, Paragraph, page, say
from foundry_tui.reading.transcripts import last_words
from foundry_tui.refresher import Refresher
from foundry_tui.screens.projects.welcome import WELCOME, next_step
from foundry_tui.screens.work.summary import evidence, record, standing
from foundry_tui.widgets.pager import Pager

_GLIMPSE_SECONDS = 1
_GLIMPSE_LINES = 6
_ROOMY = 52


class DetailPane(Pager):
    def __init__(self, store: Store) -> None:
        super().__init__()
        self.add_class("side")
        self.reload = Refresher(self._load)
        self._store = store
        self._row: Row | None = None
        self._streaming = False

    def on_mount(self) -> None:
        self.reload.start(self)
        self.set_interval(_GLIMPSE_SECONDS, self._look_again)

    def on_resize(self) -> None:
        self.reload.request()

    def follow(self, row: Row | None) -> None:
        self._row = row
        self.reload.request()

    def _look_again(self) -> None:
        if self._streaming and self.screen.is_current:
            self.reload.request()

    async def _load(self) -> None:
        if self._row is None:
            self._streaming = False
            begun = board.known_projects(self._store)
            self.retitle("" if begun else "Welcome")
            self.show(page(*([next_step("n", "Give an agent a task")] if begun else WELCOME)))
            return
        detail = await queue.detail(self._store, self._row.item.id)
        item, glimpse = detail.item, _glimpse(detail)
        self._streaming = any(session.ended_at is None for session in detail.sessions)
        self.retitle(dotted(flat(item.project), flat(item.objective)))
        lead = standing(detail.row, terse=self.size.width < _ROOMY)
        self.show(page(*lead, *glimpse, GAP, *evidence(detail), GAP, *record(item)), item.id)


def _glimpse(detail: Detail) -> list[Paragraph]:
    """What a running agent last said and did."""
    live = [session for session in detail.sessions if session.ended_at is None]
    said = last_words(live[-1], _GLIMPSE_LINES) if live else []
    heading = say(("Latest", BOLD), ("  enter follows it", MUTED))
    rows = [Paragraph(each.text.split("\n")[0], ink(each.lead), wraps=False) for each in said]
    return [GAP, heading, *rows] if rows else []
