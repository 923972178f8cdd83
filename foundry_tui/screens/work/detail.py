"""The pane that follows the selection."""

from engine.control import Store
from engine.control.campaigns import report as campaign_report
from engine.control.campaigns.escalations import Escalated
from engine.control.initiatives.views import Attention
from engine.control.work import board, queue
from engine.control.work.board import Entry
from engine.control.work.overlaps import Overlaps
from engine.control.work.queue import Detail, Row
from foundry_tui.reading.passages import GAP, Paragraph, page, say
from foundry_tui.refresher import Refresher
from foundry_tui.screens.missions import initiative_page
from foundry_tui.screens.missions.campaign_page import title
from foundry_tui.screens.projects.welcome import WELCOME, next_step
from foundry_tui.screens.work.merge_queue import overlap_lines, queue_lines
from foundry_tui.screens.work.needs import attention_page, escalation_page, outage_page, summary_of
from foundry_tui.screens.work.summary import evidence, record, status_lines
from foundry_tui.styles import BOLD, MUTED, dotted, flat, styled
from foundry_tui.widgets.pager import Pager
from stores.work import looks
from stores.work.outages import Outage

_PREVIEW_SECONDS = 1
_PREVIEW_LINES = 6
_ROOMY = 52


class DetailPane(Pager):
    def __init__(self, store: Store) -> None:
        super().__init__()
        self.add_class("side")
        self.reload = Refresher(self._load)
        self.overlaps: Overlaps = {}
        self._store = store
        self._entry: Entry | None = None
        self._streaming = False

    def on_mount(self) -> None:
        self.reload.start(self)
        self.set_interval(_PREVIEW_SECONDS, self._look_again)

    def on_resize(self) -> None:
        self.reload.request()

    def follow(self, entry: Entry | None) -> None:
        self._entry = entry
        self.reload.request()

    def _look_again(self) -> None:
        if self._streaming and self.screen.is_current:
            self.reload.request()

    async def _load(self) -> None:
        self._streaming, terse = False, self.size.width < _ROOMY
        match entry := self._entry:
            case Row():
                self._show_item(await queue.detail(self._store, entry.item.id), terse)
            case Escalated():
                report = await campaign_report.report(self._store, entry.campaign.name)
                self.retitle(title(entry.campaign))
                said = escalation_page(entry, report, self.size.width, terse=terse)
                self.show(page(*said), summary_of(entry).key)
            case Attention():
                self.retitle(initiative_page.title(entry.initiative))
                self.show(page(*attention_page(entry, terse=terse)), summary_of(entry).key)
            case Outage():
                self.retitle(flat(summary_of(entry).key))
                self.show(page(*outage_page(entry, terse=terse)), summary_of(entry).key)
            case None:
                begun = board.known_projects(self._store)
                self.retitle("" if begun else "Welcome")
                self.show(page(*([next_step("n", "Give an agent a task")] if begun else WELCOME)))

    def _show_item(self, detail: Detail, terse: bool) -> None:
        item, preview = detail.item, _preview(detail)
        self._streaming = any(session.ended_at is None for session in detail.sessions)
        self.retitle(dotted(flat(item.project), flat(detail.row.objective)))
        lead = [
            *status_lines(detail.row, terse=terse),
            *overlap_lines(self.overlaps.get(item.id, ())),
            *preview,
            *queue_lines(detail.merge_queue, item.id),
        ]
        self.show(page(*lead, GAP, *evidence(detail), GAP, *record(item)), item.id)


def _preview(detail: Detail) -> list[Paragraph]:
    """What a running agent last said and did."""
    live = [it for it in detail.sessions if it.ended_at is None and it.stage != looks.STAGE]
    if not live:
        return []
    from foundry_tui.reading.transcripts import last_words  # It loads every provider.

    said = last_words(live[-1], _PREVIEW_LINES)
    heading = say(("Latest", BOLD), ("  enter follows it", MUTED))
    rows = [Paragraph(each.text.split("\n")[0], styled(each.lead), wraps=False) for each in said]
    return [GAP, heading, *rows] if rows else []
