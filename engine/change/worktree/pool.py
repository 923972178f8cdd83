"""The pool of finished worktrees that wait to be used again.

A slot is a folder, `.pool/PROJECT/NAME.STATE` among the worktrees. Its state is `idle`, `doomed`
or the id of the item that holds it, and changes only by renaming that folder. So of two who want a
slot, in one process or several, exactly one gets it, and a kill leaves it in just one state.

While a slot is held, its files are a worktree at `PROJECT/NAME`, a path that never changes. While
it is idle they are inside its folder and git has forgotten them, so the pool is only ever plain
files, which may be deleted whatever has become of the repository.
"""

import os
import secrets
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from stores.disk.files import delete_tree
from stores.home import Home
from stores.work.runs import Run

_POOL = ".pool"
_PREFIX = "warm-"
_IDLE = "idle"
_DOOMED = "doomed"


@dataclass(frozen=True)
class Slot:
    folder: Path

    @property
    def path(self) -> Path:
        """Of its worktree."""
        return self.folder.parents[2] / self.folder.parent.name / self.folder.stem

    @property
    def state(self) -> str:
        return self.folder.suffix[1:]

    @property
    def is_idle(self) -> bool:
        return self.state == _IDLE

    def release(self) -> None:
        """Only once it is wholly fit for the next item."""
        os.utime(self.folder)
        self._become(_IDLE)

    def discard(self) -> None:
        """Blocking. Does nothing if its state has changed since it was seen."""
        if doomed := self._become(_DOOMED):
            with suppress(FileNotFoundError):  # Another process is deleting it too.
                delete_tree(doomed.folder)

    def _become(self, state: str) -> "Slot | None":
        try:
            return Slot(self.folder.rename(self.folder.with_suffix(f".{state}")))
        except FileNotFoundError:
            return None


def lease(worktrees: Path, item_id: str) -> Slot:
    """The slot that the item holds, or else the one that came back last, or else a new one."""
    if slot := held(worktrees, item_id):
        return slot
    for idle in _newest_first(_slots(worktrees, _IDLE)):
        if slot := idle._become(item_id):
            return slot
    folder = _pool_of(worktrees) / f"{_PREFIX}{secrets.token_hex(4)}.{item_id}"
    folder.mkdir(parents=True)
    return Slot(folder)


def held(worktrees: Path, item_id: str) -> Slot | None:
    return next(iter(_slots(worktrees, item_id)), None)


def worktree_of(run: Run) -> Path:
    """The path on record may be from before a slot was leased, or be another item's by now."""
    path = run.worktree
    if path.suffix or not path.name.startswith((run.item_id, _PREFIX)):
        return path  # Not the run's main worktree, so it is never leased.
    slot = held(path.parent, run.item_id)
    return slot.path if slot else path.with_name(run.item_id)


def every_slot(home: Home) -> list[Slot]:
    return [Slot(folder) for folder in (home.worktrees.resolve() / _POOL).glob(f"*/{_PREFIX}*")]


def surplus(
    slots: Collection[Slot], *, live: Collection[str], wanted: Collection[str], most: int
) -> list[Slot]:
    """All but those that `live` items hold, and the `most` newest in the `wanted` folders.

    One whose holder ended without giving it back was cut short, or its worktree is kept for the
    owner. That worktree is outside the slot's folder, and stays.
    """
    idle = (slot for slot in slots if slot.is_idle and slot.path.parent.name in wanted)
    kept = _newest_first(idle)[:most]
    return [slot for slot in slots if slot.state not in live and slot not in kept]


def _pool_of(worktrees: Path) -> Path:
    return worktrees.parent / _POOL / worktrees.name


def _slots(worktrees: Path, state: str) -> list[Slot]:
    return [Slot(folder) for folder in _pool_of(worktrees).glob(f"{_PREFIX}*.{state}")]


def _newest_first(slots: Iterable[Slot]) -> list[Slot]:
    def returned_at(slot: Slot) -> int:
        with suppress(FileNotFoundError):
            return slot.folder.stat().st_mtime_ns
        return 0

    return sorted(slots, key=returned_at, reverse=True)
