"""A slot's warm folders, which wait outside the worktree until setup would have made them again."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import NoneType

from engine.change.workspace import Workspace
from engine.change.worktree.gate_view import is_reachable
from engine.change.worktree.pool import Slot
from engine.change.worktree.setup_inputs import digest_of_inputs, products_of_setup, stamps_of
from engine.gateways.manifest import Manifest, unshare
from stores.disk.files import delete_tree, write_atomically
from stores.record import Record
from stores.text import digest


class _Setup(Record):
    inputs: str
    folders: tuple[str, ...]
    made_nothing_else: bool


class _Start(Record):
    inputs: str
    copies: str
    is_ready: bool


class WarmFolders:
    def __init__(self, slot: Slot) -> None:
        self._aside = slot.folder / "warm"
        self._file = slot.folder / "setup.json"
        self._manifest = Manifest(slot.folder / "manifest")

    async def provide(
        self,
        space: Workspace,
        command: str,
        copied: Collection[str],
        run_setup: Callable[[], Awaitable[None]],
    ) -> None:
        once = space.step.journal.once
        start = await once("warm", _Start, partial(self._bring_in, space, command, copied))
        if not start.is_ready:
            await run_setup()
            await once("keep-warm", NoneType, partial(self._record, space, copied, start))

    def take_out(self, root: Path) -> None:
        """Blocking."""
        for folder in setup.folders if (setup := self._setup()) else ():
            _move(folder, root, self._aside)
        self.verify()

    def verify(self) -> None:
        """Blocking. Afterwards they are exactly as setup left them, or gone."""
        with suppress(OSError, ValueError):
            if (setup := self._setup()) and self._manifest.restore(self._aside, setup.folders):
                return
        self._forget()

    async def _bring_in(self, space: Workspace, command: str, copied: Collection[str]) -> _Start:
        root, setup = space.run.worktree, self._setup()
        inputs = await digest_of_inputs(space, command, copied)
        start = _Start(inputs=inputs, copies=await _digest_of(root, copied), is_ready=False)
        if setup and setup.inputs == inputs and await self._have_room(space, setup.folders):
            for folder in setup.folders:
                _move(folder, self._aside, root)
            if all((root / folder).is_dir() for folder in setup.folders):
                return start.but(is_ready=setup.made_nothing_else)
        # Not installed over, since an installer may leave a package that is no longer asked for.
        await asyncio.to_thread(self._forget)
        return start

    @staticmethod
    async def _have_room(space: Workspace, folders: Collection[str]) -> bool:
        """Trunk may since have begun to track something where one of them was."""
        asked = ("ls-files", "--", *(f":(literal){folder}" for folder in folders))
        reachable = all(is_reachable(space.run.worktree, folder) for folder in folders)
        return reachable and not await space.worktree.git.read(*asked)

    async def _record(self, space: Workspace, copied: Collection[str], start: _Start) -> None:
        run, made = space.run, await products_of_setup(space, copied)
        await asyncio.to_thread(unshare, run.worktree, made.warm_folders)
        # On earlier work the command ran an agent's code, so what it made is for this item alone.
        if run.commit or await space.worktree.head() != run.base or not made.warm_folders:
            return
        setup = _Setup(
            inputs=start.inputs,
            folders=made.warm_folders,
            made_nothing_else=not made.others
            and start.copies == await _digest_of(run.worktree, copied),
        )

        def record() -> None:
            self._forget()
            with suppress(OSError):  # A full disk, say, costs only the next item's head start.
                self._manifest.record(run.worktree, setup.folders)
                write_atomically(self._file, setup.to_text().encode())

        await asyncio.to_thread(record)

    def _setup(self) -> _Setup | None:
        with suppress(FileNotFoundError):
            return _Setup.model_validate_json(self._file.read_bytes())
        return None

    def _forget(self) -> None:
        for path in (self._file, self._aside, self._manifest.folder):
            delete_tree(path)


async def _digest_of(root: Path, copied: Collection[str]) -> str:
    return digest(ascii(await asyncio.to_thread(stamps_of, root, copied)))


def _move(folder: str, source: Path, target: Path) -> None:
    """Renaming a folder leaves the stamps of the files in it as they are."""
    found = source / folder
    is_folder = is_reachable(source, folder) and found.is_dir() and not found.is_symlink()
    if is_folder and not os.path.lexists(target / folder):
        (target / folder).parent.mkdir(parents=True, exist_ok=True)
        found.rename(target / folder)
