"""Where a keyed process runs. The key's folder is the whole contract.

An executor gets a folder that holds `spec.json`, with its lock taken. It leaves `started` there
before anything costs, the command's output in the spec's files, and at last `exit.json`. Meanwhile
it heeds `stop` and `inbox`. While the lock is free and there is no record, nobody is watching.
"""

import asyncio
import subprocess
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from engine.gateways.processes import wrapper
from engine.gateways.processes.command import Command, Exit, ExitReason, Spec
from engine.gateways.waiting import in_background
from stores.disk import locks
from stores.disk.files import last_text, write_atomically
from stores.text import digest, one_line

TICKET = "ticket.json"
"""In the folder of a command that was sent to a pool."""
Tell = Callable[[str], Awaitable[None]]
"""Shows where a command runs, or what it waits for."""


class Executor(Protocol):
    @property
    def needs_following(self) -> bool:
        """Whether a command lives on with nobody here holding its lock."""

    async def start(
        self, folder: Path, command: Command, added: Mapping[str, str], held: Sequence[locks.Lock]
    ) -> None:
        """The command gets `added` over its own variables."""

    async def take_up(self, folder: Path, tell: Tell) -> None:
        """For one that has started and has no record. Returns once it has."""


class ThisHost:
    needs_following = False

    async def start(
        self, folder: Path, command: Command, added: Mapping[str, str], held: Sequence[locks.Lock]
    ) -> None:
        descriptors = [lock.descriptor for lock in held]
        with (folder / "wrapper.log").open("wb") as log:
            process = subprocess.Popen(
                [*wrapper.invocation(dict(command.env)), folder, *map(str, descriptors)],
                env={**command.env, **added},
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=descriptors,
                start_new_session=True,
            )
        in_background(process.wait)

    async def take_up(self, folder: Path, tell: Tell) -> None:
        """Its wrapper would hold the lock, so it has been lost."""
        await asyncio.to_thread(_write_off, folder)


def executor_for(command: Command) -> Executor:
    return _cluster() if command.passage else ThisHost()


def executor_of(folder: Path) -> Executor:
    return _cluster() if (folder / TICKET).exists() else ThisHost()


def _cluster() -> Executor:
    from engine.gateways.remote.executor import Cluster  # Only once a pool is in use.

    return Cluster()


def marker_of(folder: Path) -> str:
    """In the variable's name rather than its value, so that nested runs keep both markers."""
    return "FOUNDRY_PROCESS_" + digest(str(folder)).upper()


def end_what_is_left(folder: Path) -> None:
    """Blocking. Of a command on this host whose wrapper is gone."""
    wrapper.end_descendants(marker_of(folder))
    with suppress(OSError, ValueError):
        spec = Spec.model_validate_json((folder / "spec.json").read_bytes())
        wrapper.run_afterwards(list(spec.afterwards))


def _write_off(folder: Path) -> None:
    end_what_is_left(folder)
    log = last_text(folder / "wrapper.log", 1 << 16).strip()
    crash = one_line(log.rpartition("\n")[2]) if "Traceback" in log else None
    lost = Exit(ending=ExitReason.LOST, crash=crash)
    write_atomically(folder / "exit.json", lost.to_text().encode())
