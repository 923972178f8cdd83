"""This host and each pool, with its workers."""

from collections.abc import Iterator
from typing import ClassVar

from textual.app import ComposeResult

from engine.control import Store
from engine.control.host.pools import HostsView, Load, Worker, survey
from foundry_tui import host_wording as wording
from foundry_tui.keys import Keys, key
from foundry_tui.reading.passages import GAP, Paragraph, page, say
from foundry_tui.refresher import Refresher
from foundry_tui.screens.dialogs.dialog import Dialog
from foundry_tui.styles import BAD, BOLD, CAUTION, GOOD, MUTED, column, flat, styled, stylesheet
from foundry_tui.typeahead import Readiness
from foundry_tui.widgets.pager import Pager
from stores.errors import SettingsError

_STYLES = {"ready": GOOD, "no_room": CAUTION, "unavailable": BAD}
_EVERY_SECONDS = 3
"""By the clock, since a cluster changes without the store."""


class HostsDialog(Readiness, Dialog[None]):
    DEFAULT_CSS = stylesheet(__file__)
    BINDINGS: ClassVar[Keys] = [key("escape,H,q", "back", "Close")]

    def __init__(self, store: Store) -> None:
        super().__init__("Hosts")
        self.reload = Refresher(self._load)
        self._store = store
        self._pager = Pager()

    def body(self) -> ComposeResult:
        yield self._pager

    def on_mount(self) -> None:
        self._pager.show(page(say(("Asking each pool…", MUTED))))
        self.ready.set()  # A cluster that is slow to answer must not hold the keys.
        self.reload.start(self)
        self.set_interval(_EVERY_SECONDS, self.reload.request)

    async def _load(self) -> None:
        try:
            said = list(_described(await survey(self._store)))
        except SettingsError as error:
            said = [say((str(error), BAD))]
        self._pager.show(page(*said))


def _described(view: HostsView) -> Iterator[Paragraph]:
    yield from _heading("ready", "local", view.local, "this host")
    for pool in view.pools:
        yield GAP
        yield from _heading(pool.state, pool.name, pool, pool.address)
        if trouble := wording.trouble(pool):
            yield say((trouble, _STYLES[pool.state]), lead="  ")
        widest = max((len(it.name) for it in pool.workers), default=0)
        yield from (_worker(it, min(widest, 30)) for it in pool.workers)
    if not view.pools:
        yield from (GAP, say((wording.NO_POOLS, MUTED)))


def _heading(state: str, name: str, load: Load, where: str) -> Iterator[Paragraph]:
    mark = styled((f"{wording.MARKS[state]} ", _STYLES[state]))
    yield say((name, BOLD), f"  {wording.load(load)}  ", (where, MUTED), lead=mark)
    if load.projects:
        yield say(("for ", MUTED), ", ".join(load.projects), lead="  ")


def _worker(worker: Worker, width: int) -> Paragraph:
    status = (f"{flat(worker.status):14}", MUTED if worker.status == "ready" else CAUTION)
    system = (f"{flat(worker.system):10}", MUTED)
    name = column(flat(worker.name), width + 2)
    return say(name, status, system, wording.jobs(worker), lead="    ")
