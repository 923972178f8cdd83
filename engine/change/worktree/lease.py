"""Whether a run's worktree is new or reused. Whoever works in it cannot tell."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from engine.change.workspace import Workspace
from engine.change.worktree import pool
from engine.change.worktree.trash import Trash
from engine.change.worktree.warm_folders import WarmFolders
from engine.gateways.git.spare_checkout import SpareCheckout
from engine.gateways.git.watch import alarm_of
from stores.errors import FoundryError

RunSetup = Callable[[], Awaitable[None]]

log = logging.getLogger(__name__)


class Lease(Protocol):
    async def take(self, space: Workspace) -> Workspace:
        """A worktree on the run's branch that holds the base, and nothing else."""

    async def provide(
        self, space: Workspace, command: str, copied: Collection[str], run_setup: RunSetup
    ) -> None:
        """Leave in it what the setup command would."""

    async def give_back(self, space: Workspace) -> None:
        """Afterwards git has forgotten it, and the run has no worktree."""


class FreshLease:
    async def take(self, space: Workspace) -> Workspace:
        await space.worktree.create(space.run.base, space.run.branch)
        return space

    async def provide(
        self, space: Workspace, command: str, copied: Collection[str], run_setup: RunSetup
    ) -> None:
        await run_setup()

    async def give_back(self, space: Workspace) -> None:
        await space.worktree.remove(Trash(space.step.home).discard)


class WarmLease:
    async def take(self, space: Workspace) -> Workspace:
        slot = _slot_of(space)
        space = space.but(worktree=slot.path)
        await asyncio.gather(
            SpareCheckout(slot.folder).create(space.worktree, space.run.base, space.run.branch),
            asyncio.to_thread(WarmFolders(slot).verify),
        )
        return space

    async def provide(
        self, space: Workspace, command: str, copied: Collection[str], run_setup: RunSetup
    ) -> None:
        await WarmFolders(_slot_of(space)).provide(space, command, copied, run_setup)

    async def give_back(self, space: Workspace) -> None:
        slot, worktree = _slot_of(space), space.worktree
        spare, files = SpareCheckout(slot.folder), None
        await worktree.git.settled()
        is_busy = await asyncio.to_thread(is_in_use, slot.path)
        if space.project.warm and not is_busy and not await alarm_of(space.repository):
            files = await spare.take(worktree)
        await worktree.remove(Trash(space.step.home).discard)
        try:
            if files:
                await asyncio.to_thread(WarmFolders(slot).take_out, files)
                await spare.keep_only_the_untouched(worktree)
                slot.release()
                return
        except (FoundryError, OSError, RecursionError) as error:
            log.warning("The worktree of %s cannot be reused: %s", space.run.item_id, error)
        await asyncio.to_thread(slot.discard)


FRESH: Lease = FreshLease()
WARM: Lease = WarmLease()


def lease_for(space: Workspace) -> Lease:
    """For a worktree that is about to be set up."""
    return WARM if space.project.warm and not space.by_stranger else FRESH


def lease_held(space: Workspace) -> Lease:
    slot = pool.held(space.run.worktree.parent, space.run.item_id)
    return WARM if slot and slot.path == space.run.worktree else FRESH


def _slot_of(space: Workspace) -> pool.Slot:
    return pool.lease(space.run.worktree.parent, space.run.item_id)


def is_in_use(path: Path) -> bool:
    """By the owner's shell, say, or a daemon that a hook started. Neither is Foundry's to end."""
    import psutil  # Slow to import.

    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if Path(process.cwd()).is_relative_to(path):
                return True
            if any(str(path) in word for word in process.cmdline()):
                return True
    return False
