"""The whole import. Each part commits as it goes, so one that is cut short is just run again."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from engine.control.engines import engine_status
from engine.control.importing.ledger import import_items
from engine.control.importing.logs import import_log
from engine.control.importing.missions import import_missions
from engine.control.importing.records import content_of, lists_in
from engine.control.importing.report import Report
from engine.control.importing.settings import import_settings
from engine.control.owner import require_owner
from engine.control.rust_home import LEDGER, MISSIONS, PAUSES, mark_of
from stores import locks, marks, pauses, times
from stores.database import Tx
from stores.errors import InvalidInput, Refused
from stores.record import Record
from stores.settings.document import parse
from stores.store import Store
from stores.work_item import Lane

_SIGNS = (LEDGER, MISSIONS, "registry.json", "sentinels.json", "agents.json", "events")


class _Pauses(Record):
    paused: tuple[Lane, ...] = ()


@dataclass(frozen=True)
class OldHome:
    store: Store
    folder: Path
    logs: list[Path]
    """Oldest first."""

    @classmethod
    def at(cls, store: Store, folder: Path) -> "OldHome":
        folder = folder.expanduser().resolve()
        if not folder.is_dir():
            raise InvalidInput(f"{folder} is not a directory.")
        if not any((folder / name).exists() for name in _SIGNS):
            raise InvalidInput(f"{folder} is no Foundry home: it has none of {', '.join(_SIGNS)}.")
        in_place = folder == store.home.root
        if locks.is_held(folder / "foundryd.lock") and not (in_place and engine_status(store)):
            raise Refused(f"A daemon is still running on {folder}. Stop it first.")
        logs = (store.home.events if in_place else folder / "events").glob("*.jsonl")
        return cls(store, folder, sorted(path for path in logs if path.is_file()))

    @property
    def log_bytes(self) -> int:
        return sum(path.stat().st_size for path in self.logs)

    async def bring_in(self, advance: Callable[[int], None] = lambda _: None) -> Report:
        """`advance` hears how many more of `log_bytes` have been read."""
        store, report = self.store, Report()
        ledger, missions = self.folder / LEDGER, self.folder / MISSIONS
        await require_owner(store)
        await import_settings(store, self.folder, report)
        with report.one_file():
            await import_items(store, ledger, lists_in(ledger).items, report)
        for path in self.logs:
            with report.one_file():
                await import_log(store, path, report, advance)
        with report.one_file():
            lists = lists_in(missions)
            await store.db.transaction(
                partial(import_missions, path=missions, lists=lists, report=report)
            )
        await store.db.transaction(partial(self._conclude, report=report))
        return report

    def _conclude(self, tx: Tx, report: Report) -> None:
        """Lanes are paused only the first time, since the owner may have resumed them since."""
        if marks.get(tx, mark_of(self.folder)):
            return
        with report.one_file():
            path = self.folder / PAUSES
            if lanes := parse(_Pauses, content_of(path) or "{}", path).paused:
                pauses.save(tx, {*pauses.paused(tx), *lanes})
                report.notes.append(f"Paused, as they were there: {', '.join(lanes)}.")
        if not report.unreadable:
            marks.put(tx, mark_of(self.folder), times.now().timestamp())
