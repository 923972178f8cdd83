"""The whole import. Each part commits as it goes, so one that is cut short is just run again.

The old home's settings are added to these. What the owner has set here stays.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from engine.control.host.engines import engine_status
from engine.control.host.rust_home import LEDGER, MISSIONS, PAUSES, mark_of
from engine.control.importing.ledger import import_items
from engine.control.importing.logs import import_log
from engine.control.importing.missions import import_missions
from engine.control.importing.records import content_of, lists_in
from engine.control.importing.report import ImportReport
from engine.control.owner import require_owner
from stores import marks, times
from stores.database import Tx
from stores.disk import locks
from stores.errors import InvalidInput, Refused
from stores.record import Record
from stores.settings.agents import Agents
from stores.settings.document import parse
from stores.settings.file import D, SettingsFile
from stores.settings.pacing import Pacing
from stores.settings.rates import Rates
from stores.settings.registry import Registry
from stores.settings.sentinels import Sentinels
from stores.store import Store
from stores.work import pauses
from stores.work.items import Lane

E = TypeVar("E")
_SIGNS = (LEDGER, MISSIONS, "registry.json", "sentinels.json", "agents.json", "events")


async def import_settings(store: Store, folder: Path, report: ImportReport) -> None:
    async def merge(
        file: SettingsFile[D],
        name: str,
        seed: D,
        entries: Callable[[D], Mapping[str, E]],
        rebuild: Callable[[D, dict[str, E]], D],
    ) -> None:
        source = folder / name
        with report.one_file():
            if not (content := content_of(source)):
                return
            theirs = entries(parse(type(seed), content, source))
            wanted = _wanted(name, theirs, entries(file.read()), entries(seed), report)
            if wanted:
                await file.update(lambda ours: rebuild(ours, {**entries(ours), **wanted}))

    await merge(
        store.registry,
        "registry.json",
        Registry(),
        lambda it: {project.name: project for project in it.projects},
        lambda ours, entries: ours.but(projects=tuple(entries.values())),
    )
    await merge(
        store.agents,
        "agents.json",
        Agents().seeded(),
        lambda it: {name: it.seeded().providers[name] for name in it.providers},
        lambda ours, entries: ours.but(providers=entries),
    )
    await merge(
        store.pacing,
        "pacing.json",
        Pacing(**dict(Pacing())),
        lambda it: {key: value for key, value in it if key in it.model_fields_set},
        lambda ours, entries: Pacing(**entries),
    )
    await merge(
        store.rates,
        "token-rates.json",
        Rates().seeded(),
        lambda it: it.rates,
        lambda ours, entries: ours.but(rates=entries),
    )
    # A built-in sentinel that the old file lacks was taken out, so it is not offered again.
    seeds = Sentinels().seeded()
    await merge(
        store.sentinels,
        "sentinels.json",
        seeds,
        lambda it: {sentinel.name: sentinel for sentinel in it.sentinels},
        lambda ours, entries: ours.seeded().but(sentinels=tuple(entries.values())),
    )


def _wanted(
    name: str,
    theirs: Mapping[str, E],
    ours: Mapping[str, E],
    seeds: Mapping[str, E],
    report: ImportReport,
) -> dict[str, E]:
    """Those that are missing here, or are still as Foundry seeded them."""
    wanted = {}
    for key, entry in theirs.items():
        if key not in ours or (ours[key] != entry and ours[key] == seeds.get(key)):
            wanted[key] = entry
        elif ours[key] != entry:
            report.notes.append(f"{name}: '{key}' differs here, and stays as you have it.")
        report.tallies["settings"].count(key in wanted)
    return wanted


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

    async def bring_in(self, advance: Callable[[int], None] = lambda _: None) -> ImportReport:
        """`advance` hears how many more of `log_bytes` have been read."""
        store, report = self.store, ImportReport()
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

    def _conclude(self, tx: Tx, report: ImportReport) -> None:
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
