"""The whole import. Each part commits as it goes, so one that is cut short is just run again."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from engine.control.host.engines import engine_status
from engine.control.host.rust_home import LEDGER, MISSIONS, PAUSES, WATERMARK, mark_of
from engine.control.importing import history
from engine.control.importing.files import copy_files, left_in_place
from engine.control.importing.ledger import import_items
from engine.control.importing.logs import import_log
from engine.control.importing.missions import import_missions
from engine.control.importing.places import OldPlaces
from engine.control.importing.records import content_of, lists_in
from engine.control.importing.report import ImportReport
from engine.control.importing.settings import import_settings
from engine.control.importing.traces import import_traces
from engine.control.owner import require_owner
from engine.formations.reports.ops_digest.unreported import carry_on_from
from stores import marks, times
from stores.database import Tx
from stores.disk import locks
from stores.errors import InvalidInput, Refused
from stores.record import Record
from stores.settings.document import parse
from stores.store import Store
from stores.work import pauses
from stores.work.items import Lane

_SIGNS = (LEDGER, MISSIONS, "registry.json", "sentinels.json", "agents.json", "events", "traces")


class _Pauses(Record):
    paused: tuple[Lane, ...] = ()


@dataclass(frozen=True)
class OldHome:
    store: Store
    folder: Path
    logs: list[Path]
    traces: list[Path] = field(default_factory=list)
    """Both oldest first."""
    moved: Mapping[str, Path] = field(default_factory=dict)

    @classmethod
    def at(cls, store: Store, folder: Path, service_file: Path | None = None) -> "OldHome":
        """`service_file` holds the variables that its daemon ran with."""
        folder = folder.expanduser().resolve()
        if not folder.is_dir():
            raise InvalidInput(f"{folder} is not a directory.")
        places = OldPlaces.of(folder, service_file)
        in_place = folder == store.home.root
        ours = set() if in_place else set(store.home.moved.values())
        if not any(set(places.all_of(name)) - ours for name in _SIGNS):
            raise InvalidInput(f"{folder} is no Foundry home: it has none of {', '.join(_SIGNS)}.")
        own_lock = store.home.engine_lock if engine_status(store) else None
        if any(locks.is_held(it) and it != own_lock for it in places.all_of("foundryd.lock")):
            raise Refused(f"A daemon is still running on {folder}. Stop it first.")

        def files(name: str, pattern: str) -> list[Path]:
            found = (path for place in places.all_of(name) for path in place.glob(pattern))
            return sorted(filter(Path.is_file, found), key=lambda path: path.parts[-2:])

        logs = sorted(files("events", "*.jsonl"), key=lambda path: path.name)
        return cls(store, folder, logs, files("traces", "**/*.json"), places.moved)

    @property
    def places(self) -> OldPlaces:
        return OldPlaces(self.folder, self.moved)

    @property
    def log_bytes(self) -> int:
        return sum(path.stat().st_size for path in (*self.logs, *self.traces))

    async def bring_in(self, advance: Callable[[int], None] = lambda _: None) -> ImportReport:
        """`advance` hears how many more of `log_bytes` have been read."""
        store, places, report = self.store, self.places, ImportReport()
        await require_owner(store)
        report.notes += places.remarks(store.home)
        await import_settings(store, self.folder, report, self.moved)
        copies = await asyncio.to_thread(copy_files, places, store.home, report)
        for path in places.all_of(LEDGER):
            with report.one_file():
                await import_items(store, path, lists_in(path).items, report, copies)
        for path in self.logs:
            with report.one_file():
                await import_log(store, path, report, advance)
        await import_traces(store, self.traces, report, advance)
        await history.trace_the_rest(store)
        for path in places.all_of(MISSIONS):
            with report.one_file():
                lists = lists_in(path)
                await store.db.transaction(
                    partial(import_missions, path=path, lists=lists, copies=copies, report=report)
                )
        await store.db.transaction(partial(self._conclude, report=report))
        if places.folder != store.home.root:
            report.left_in_place += map(str, left_in_place(places))
        return report

    def _conclude(self, tx: Tx, report: ImportReport) -> None:
        for path in self.places.all_of(WATERMARK):
            with report.one_of("files") as tally:
                tally.count(carry_on_from(tx, path, self.store.home.ops_watermark))
        # Lanes are paused only the first time, since the owner may have resumed them since.
        if marks.get(tx, mark := mark_of(self.folder)):
            return
        with report.one_file():
            path = self.places.current(PAUSES)
            if lanes := parse(_Pauses, content_of(path) or "{}", path).paused:
                pauses.save(tx, {*pauses.paused(tx), *lanes})
                report.notes.append(f"Paused, as they were there: {', '.join(lanes)}.")
        if not report.unreadable:
            marks.put(tx, mark, times.now().timestamp())
