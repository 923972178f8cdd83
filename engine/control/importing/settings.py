"""The old home's settings are added to these. What the owner has set here stays."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

from engine.control.importing.places import OldPlaces
from engine.control.importing.records import content_of
from engine.control.importing.report import ImportReport
from stores.settings.agents import Agents
from stores.settings.document import parse
from stores.settings.file import D, SettingsFile
from stores.settings.pacing import Pacing
from stores.settings.rates import Rates
from stores.settings.registry import Registry
from stores.settings.sentinels import Sentinels
from stores.store import Store

E = TypeVar("E")


async def import_settings(
    store: Store, folder: Path, report: ImportReport, moved: Mapping[str, Path] | None = None
) -> None:
    places = OldPlaces(folder, moved or {})

    async def merge(
        file: SettingsFile[D],
        name: str,
        seed: D,
        entries: Callable[[D], Mapping[str, E]],
        rebuild: Callable[[D, dict[str, E]], D],
    ) -> None:
        source = places.current(name)
        if source == store.home.moved.get(name) and places.folder != store.home.root:
            source = places.folder / name  # The variable is this home's, and may not be that one's.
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
