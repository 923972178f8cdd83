"""Running changes that touch the same files, and so may conflict when they come to land."""

from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeAlias

from engine.control.work.merge_queue import Named
from stores.database import Tx
from stores.errors import FoundryError
from stores.store import Store
from stores.text import storable
from stores.work import items, runs, sessions
from stores.work.items import State, WorkItem
from stores.work.runs import Run

_MOST_NAMED = 3


class Overlap(Named):
    """Another change, and the files that both touch."""

    paths: tuple[str, ...]

    @property
    def files(self) -> str:
        more = len(self.paths) - _MOST_NAMED
        return ", ".join(self.paths[:_MOST_NAMED]) + f" and {more} more" * (more > 0)


Overlaps: TypeAlias = Mapping[str, tuple[Overlap, ...]]
"""By item. One that overlaps nothing is absent."""


@dataclass(frozen=True)
class _Change:
    item: WorkItem
    run: Run
    being_edited: bool


class OverlapFinder:
    """Keep one for repeated looks: only a worktree that an agent is editing is read again."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._saved: dict[tuple[str, str], set[str]] = {}

    async def among(self, shown: Iterable[WorkItem]) -> Overlaps:
        """In their projects. It asks git nothing about one in which only one item runs."""
        projects = {item.project for item in shown if item.state is State.RUNNING}
        if not projects:
            return {}
        changes = await self._store.db.read(lambda tx: _side_by_side(tx, projects))
        current = {(it.run.base, it.run.commit) for it in changes}
        self._saved = {key: paths for key, paths in self._saved.items() if key in current}
        touched = [(it.item, await self._paths(it)) for it in changes]
        found = {
            item.id: tuple(
                Overlap(id=other.id, objective=other.objective, paths=tuple(sorted(shared)))
                for other, theirs in touched
                if other.id != item.id and other.project == item.project
                if (shared := [*map(storable, ours & theirs)])
            )
            for item, ours in touched
        }
        return {item_id: overlaps for item_id, overlaps in found.items() if overlaps}

    async def _paths(self, change: _Change) -> set[str]:
        # Slow to import, and most listings have nothing side by side.
        from engine.change.workspace import SCRATCH, repository_of
        from engine.change.worktree.pool import worktree_of
        from engine.gateways.git import Worktree

        run = change.run
        with suppress(FoundryError, OSError):  # Its worktree may go at any moment.
            if change.being_edited:
                worktree = Worktree(await repository_of(self._store, run), worktree_of(run))
                return await worktree.live_paths(run.base, [SCRATCH, *run.provided])
            if run.commit:
                if (key := (run.base, run.commit)) not in self._saved:
                    repository = await repository_of(self._store, run)
                    self._saved[key] = set(await repository.changed_paths(*key))
                return self._saved[key]
        return set()


def _side_by_side(tx: Tx, projects: set[str]) -> list[_Change]:
    running = [
        item
        for item in items.occupying(tx)
        if item.state is State.RUNNING and not item.aside and item.project in projects
    ]
    in_project = Counter(item.project for item in running)
    return [
        _Change(item, run, run.commit is None or _has_an_agent_editing(tx, item))
        for item in sorted(running, key=lambda it: (it.placed_at, it.id))
        if in_project[item.project] > 1 and (run := runs.find(tx, item.id)) and run.start
    ]


def _has_an_agent_editing(tx: Tx, item: WorkItem) -> bool:
    return any(it.stage == "execution" and not it.ended_at for it in sessions.of_item(tx, item.id))
