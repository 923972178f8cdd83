"""Starting a command at most once for a key, and adopting it after a restart.

Each key has a folder with a lock in it. The lock is taken before the wrapper is spawned and handed
to it, so there is no instant at which the command may be running and the lock is free. That leaves
four cases and no race: the lock is busy (wait), there is an exit record (read it), the command
started and left none (its executor takes it up), or it never started (spawn).
"""

import asyncio
import copy
import os
import shutil
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from engine.gateways.crash_points import crash_point
from engine.gateways.processes.command import LOG, Command, Exit, ExitReason, Finished, Spec
from engine.gateways.processes.executor import (
    TICKET,
    Tell,
    end_what_is_left,
    executor_for,
    executor_of,
    marker_of,
)
from engine.gateways.waiting import first_of, in_background
from stores.disk import api_keys, locks
from stores.disk.files import delete_tree, last_text, write_atomically
from stores.errors import FoundryError

TRIES = (1, 2)
"""A command that is lost is started once more."""
Turn = Callable[[], AbstractAsyncContextManager[Sequence[locks.Lock]]]
"""Waits for the locks that a command is to hold for as long as it runs."""


@dataclass(frozen=True)
class Running:
    """A command that has started, under this engine or an earlier one. It may end at any time."""

    folder: Path

    @property
    def takes_messages(self) -> bool:
        return (self.folder / "inbox").is_dir()

    def send(self, number: int, id_: str, content: bytes) -> None:
        """Blocking. However often it is sent, the command reads it at most once."""
        path = self.folder / "inbox" / f"{number:09}.{id_}.message"
        if not path.exists():
            write_atomically(path, content)

    def stop(self) -> None:
        (self.folder / "stop").touch()


Attend = Callable[[Running], Coroutine[object, object, None]]
"""Goes on beside a command, and is cancelled when that ends."""


async def _say_nothing(news: str) -> None:
    pass


class Processes:
    """The processes of one step."""

    def __init__(
        self,
        folder: Path,
        traceparent: str,
        on_wait: Callable[[], Awaitable[None]],
        variables: Callable[[], Mapping[str, str]] = dict,
        tell: Tell = _say_nothing,
    ) -> None:
        """Every command gets `variables`, over its own."""
        self._variables = variables
        self._prefix = ""
        self._folder = folder
        self._traceparent = traceparent
        self._on_wait = on_wait
        self._tell = tell

    def within(self, label: str) -> "Processes":
        part = copy.copy(self)
        part._prefix += f"{label}-"
        return part

    async def run(
        self, key: str, command: Command | Callable[[], Command], turn: Turn | None = None
    ) -> Finished:
        """A function is called in a thread, and only if the command has yet to start."""

        async def describe() -> Command:
            return command if isinstance(command, Command) else await asyncio.to_thread(command)

        for number in TRIES:
            finished = await self.run_once(f"{key}-{number}", describe, turn)
            if finished.exit.ending is not ExitReason.LOST:
                break
        return finished

    async def run_once(
        self,
        key: str,
        describe: Callable[[], Awaitable[Command]],
        turn: Turn | None = None,
        attend: Attend | None = None,
    ) -> Finished:
        """`turn` and `describe` are called only if the command has yet to start.

        Cancelling this leaves the command running. `end_all` is what stops it.
        """
        folder = self._folder / (self._prefix + key)
        record, spawned = folder / "exit.json", False
        while not record.exists():
            lock = locks.try_lock(folder / "lock")
            if lock is None:
                await self._on_wait()
                await _attended(partial(_released, folder), folder, attend)
                continue
            with lock:
                if record.exists():
                    break
                if (folder / "started").exists():
                    await self._take_up(folder, attend)
                elif spawned:
                    complaint = last_text(folder / "wrapper.log", 400)
                    raise FoundryError(f"Foundry's process wrapper did not start: {complaint}")
                else:
                    async with turn() if turn else nullcontext(()) as others:
                        command = await describe()
                        crash_point("process: before")
                        await asyncio.to_thread(_write_spec, folder, command)
                        added = {**self._variables(), "TRACEPARENT": self._traceparent}
                        await executor_for(command).start(folder, command, added, [lock, *others])
                    crash_point("process: spawned")
                    spawned = True
        crash_point("process: ended")
        spec = Spec.model_validate_json((folder / "spec.json").read_bytes())
        if (
            hidden := api_keys.in_environment()
        ):  # Before anything quotes, cuts or copies its output.
            for output in spec.files[1:]:
                await asyncio.to_thread(api_keys.mask_file, output, hidden)
        ended = Exit.model_validate_json(record.read_bytes())
        if ended.refusal:
            raise FoundryError(ended.refusal)
        return Finished(spec, ended)

    async def end_running(self) -> None:
        """For a step that no longer wants what it started."""
        for lock in list(self._folder.glob("*/lock")):
            await end_process(lock.parent)

    async def _take_up(self, folder: Path, attend: Attend | None) -> None:
        executor = executor_of(folder)
        if executor.needs_following:
            await self._on_wait()
        follow = partial(executor.take_up, folder, self._tell)
        await _attended(follow, folder, attend if executor.needs_following else None)


@asynccontextmanager
async def passing_processes() -> AsyncIterator[Processes]:
    """For questions that are asked afresh each time, and that no later engine need adopt."""
    folder = Path(tempfile.mkdtemp(prefix="foundry-"))
    try:
        yield Processes(folder / "0", "", partial(asyncio.sleep, 0))
    finally:
        await end_all(folder)


async def end_all(step_folder: Path) -> None:
    """End whatever is still running below a step's folder, then delete the folder."""
    if not step_folder.exists():
        return
    for folder in [lock.parent for lock in step_folder.glob("*/*/lock")]:
        await end_process(folder)
    with suppress(OSError):
        await asyncio.to_thread(delete_tree, step_folder)


async def end_process(folder: Path) -> bool:
    """End one key's command and its descendants. Returns whether it may have been running."""
    if running := locks.is_held(folder / "lock"):
        Running(folder).stop()
        await _released(folder)
    if not (folder / "started").exists() or (folder / "exit.json").exists():
        return running
    if not (executor := executor_of(folder)).needs_following:
        await asyncio.to_thread(end_what_is_left, folder)
        return running
    Running(folder).stop()
    while not (folder / "exit.json").exists() and folder.exists():
        if lock := await locks.take_lock(folder / "lock"):
            with lock:
                await executor.take_up(folder, _say_nothing)
    return True


def unfinished_in(directory: Path, steps: Path) -> dict[Path, Spec]:
    """Blocking. By folder, the commands of any step that may still be running in a directory."""
    found = {}
    for folder, inner, files in os.walk(steps):  # Unlike a glob, it minds no folder vanishing.
        if len(Path(folder).relative_to(steps).parts) < 3:
            continue
        inner.clear()
        if "spec.json" in files and "exit.json" not in files:
            with suppress(FileNotFoundError):
                spec = Spec.model_validate_json(Path(folder, "spec.json").read_bytes())
                if spec.cwd.resolve() == directory.resolve():
                    found[Path(folder)] = spec
    return found


def _write_spec(folder: Path, command: Command) -> None:
    spec = Spec(
        argv=tuple(command.argv),
        cwd=command.cwd,
        files=(
            command.stdin or Path(os.devnull),
            command.stdout or folder / "stdout",
            command.stderr or folder / "stderr",
        ),
        timeout=command.timeout,
        idle_timeout=command.idle_timeout,
        last_words=tuple(command.last_words),
        receipt=command.receipt,
        afterwards=tuple(command.afterwards),
        marker=marker_of(folder),
        limits=(command.stdout_limit, LOG),
    )
    (folder / TICKET).unlink(missing_ok=True)  # Of a start that was cut short.
    if command.receipt:  # Empty, even if a wrapper was sent something and never started.
        shutil.rmtree(folder / "inbox", ignore_errors=True)
        (folder / "inbox").mkdir()
    write_atomically(folder / "spec.json", spec.model_dump_json().encode())


async def _released(folder: Path) -> None:
    await in_background(partial(locks.block_until_free, folder / "lock"))


async def _attended(
    wait: Callable[[], Coroutine[object, object, None]], folder: Path, attend: Attend | None
) -> None:
    """May return early, if `attend` does."""
    await (first_of(wait(), attend(Running(folder))) if attend else wait())
