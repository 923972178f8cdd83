"""Running git in one directory.

A read runs in a thread. A write runs detached with its output in files, because on
a pipe it would die with the engine and leave a checkout half written. A small shell holds the
repository's lock for exactly as long as the write runs, and keeps it from git's own children, some
of which (ssh, gpg-agent) outlive it. A write that touches only one worktree of Foundry's holds that
worktree's lock instead, so that a slow checkout or hook holds up no other.
"""

import asyncio
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Protocol

from engine.gateways.crash_points import crash_point
from engine.gateways.environment import (
    child_environment,
    environment_with_tokens,
    forget_inherited_repository,
)
from engine.gateways.processes import wrapper
from engine.gateways.waiting import in_background
from stores.disk import locks
from stores.disk.files import last_text
from stores.errors import FoundryError
from stores.formats import limits
from stores.text import keep_end

_TIMEOUT_SECONDS = 600
_TERM_GRACE_SECONDS = 2
_SETTINGS = (
    "color.ui=false",
    "core.bigFileThreshold=50m",  # Git streams such a file, and does not diff it.
    "core.fsmonitor=false",
    "core.packedRefsTimeout=5000",  # Deleting any ref takes this lock, even a worktree's own.
    "core.quotePath=false",
    "gc.auto=0",
    "i18n.logOutputEncoding=UTF-8",
    "log.showSignature=false",
    "maintenance.auto=false",
    "rerere.enabled=false",
    "submodule.recurse=false",
)
_QUIET = {
    "GCM_INTERACTIVE": "never",
    "GIT_EDITOR": "true",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_TEXTDOMAINDIR": os.devnull,  # No translations, while hooks keep the owner's locale.
    "SSH_ASKPASS_REQUIRE": "never",
}
# The lock arrives as stdin. Signing it lets a later engine end a write that has hung.
_HOLD_LOCK = 'echo "$$ $1" >&0; input=$2; shift 2; "$@" <"$input"; exit $?'
_awaited: set[Path] = set()
"""The locks of the writes that a task of this process is waiting for."""


class GitError(FoundryError):
    def __init__(self, command: str, output: str, status: int | None = None) -> None:
        self.status = status
        self.output = keep_end(output.strip(), 2000)
        super().__init__(f"git {command} failed: {self.output}")


class Confiner(Protocol):
    """Holds the programs that git starts in a worktree to a sandbox. Its methods block."""

    def hooks(self, worktree: Path, hooks: Path) -> Path:
        """The folder for `core.hooksPath`."""

    def programs(self, worktree: Path, kept: Path, settings: Mapping[str, str]) -> dict[str, str]:
        """New values for those of the settings that could run the tree's code."""


class Git:
    def __init__(self, directory: Path, lock: Path) -> None:
        self.directory = directory
        self.lock = lock
        self.hook_variables: Callable[[], Mapping[str, str]] = dict
        self.confiner: Confiner | None = None
        # If its .git is gone, git must fail rather than find a repository further up.
        self._env = {**_QUIET, "GIT_CEILING_DIRECTORIES": str(directory.parent)}

    @property
    def overrides(self) -> Path:
        """Settings that outrank all others. The file exists only while a guard needs it."""
        return self.lock.with_suffix(".overrides")

    async def read(self, *args: str, env: Mapping[str, str] | None = None) -> str:
        code, output, complaint = await self.ask(*args, env=env)
        if code:
            raise GitError(args[0], complaint)
        return output

    async def read_about(self, revision: str, *args: str) -> str:
        """For an answer that depends on `revision` alone."""
        return await self.read(*args)

    async def read_list(self, *args: str) -> list[str]:
        """For output that was asked for with `-z`."""
        return (await self.read(*args)).split("\0")[:-1]

    async def read_or_none(self, *args: str) -> str | None:
        """For commands whose exit status 1 means no."""
        code, output, complaint = await self.ask(*args)
        if code > 1:
            raise GitError(args[0], complaint)
        return None if code else output

    async def ask(self, *args: str, env: Mapping[str, str] | None = None) -> tuple[int, str, str]:
        return await asyncio.to_thread(self._ask, args, {**self._env, **(env or {})})

    def _ask(self, args: Sequence[str], env: Mapping[str, str]) -> tuple[int, str, str]:
        forget_inherited_repository()
        argv = ["git", "-C", str(self.directory), *_options(_SETTINGS, self.overrides), *args]
        try:
            done = subprocess.run(
                argv,
                env={**os.environ, "LANGUAGE": "C", "LC_ALL": "C", **env},
                cwd="/",
                stdin=subprocess.DEVNULL,
                capture_output=True,
            )
        except FileNotFoundError:
            raise FoundryError("git is not installed, or not on PATH.") from None
        said, complained = (os.fsdecode(it).removesuffix("\n") for it in (done.stdout, done.stderr))
        return done.returncode, said, complained

    async def write(
        self,
        *args: str,
        stdin: str = "",
        settings: Sequence[str] = (),
        hooks: bool = False,
        relayed: bool = True,
        timeout: float = _TIMEOUT_SECONDS,
    ) -> str:
        """Returns stdout. Cancelling this leaves git to finish, still holding the lock.

        What hooks print goes through a relay, which limits it. That takes longer to start than most
        commands take to run, so a caller who knows that there is no hook does without.
        """
        chosen = [*_SETTINGS, *settings, *([] if hooks else [f"core.hooksPath={os.devnull}"])]
        argv = ["git", "-C", str(self.directory), *_options(chosen, self.overrides), *args]
        runs_a_commit_hook = hooks and args[0] == "commit"
        env = (child_environment() if runs_a_commit_hook else environment_with_tokens()) | self._env
        if hooks:
            env |= self.hook_variables()
        else:
            env["LANGUAGE"] = "en"  # For the programs that git runs, whose words are read too.
        if hooks and relayed:
            argv = [*wrapper.invocation(env), "--relay", str(limits.HOOK_LOG // 2), *argv]
        guard = self._lock_for(args)
        with (
            await _take(guard) as lock,
            _awaiting(guard),
            tempfile.TemporaryFile() as output,
            tempfile.TemporaryFile() as complaint,
        ):
            input_file = guard.with_suffix(".input")
            input_file.write_bytes(os.fsencode(stdin))
            crash_point(f"git {args[0]}: before")
            process = subprocess.Popen(
                ["/bin/sh", "-c", _HOLD_LOCK, "git", str(time.time() + timeout), input_file, *argv],
                env=env,
                cwd="/",
                stdin=lock.descriptor,
                stdout=output,
                stderr=complaint,
                start_new_session=True,
            )
            crash_point(f"git {args[0]}: during")
            exited = in_background(process.wait)
            in_time, _ = await asyncio.wait([exited], timeout=timeout)
            if not in_time:
                await _end_group(process.pid)
            input_file.unlink()
            crash_point(f"git {args[0]}: after")
            said, complained = (last_text(file, 1 << 20) for file in (output, complaint))
        if not in_time:
            raise GitError(args[0], f"{said}{complained}\ntimed out after {timeout:g} s")
        if process.returncode:
            raise GitError(args[0], said + complained, process.returncode)
        return said.strip()

    async def settled(self) -> None:
        """Wait for any write that an earlier engine, or a stopped step, left running."""
        for lock in dict.fromkeys([self.lock, self._lock_for(())]):
            if lock not in _awaited and locks.is_held(lock):
                with await _take(lock):
                    continue

    async def read_between_writes(self, *args: str) -> str:
        with await _take(self.lock):
            return await self.read(*args)

    def _lock_for(self, args: Sequence[str]) -> Path:
        return self.lock


async def _take(path: Path) -> locks.Lock:
    while (lock := await locks.take_lock(path)) is None:
        signature = path.read_bytes().split()
        if len(signature) == 2 and time.time() > float(signature[1]):
            await _end_group(int(signature[0]))
    return lock


@contextmanager
def _awaiting(lock: Path) -> Iterator[None]:
    _awaited.add(lock)
    try:
        yield
    finally:
        _awaited.discard(lock)


def _options(settings: Sequence[str], overrides: Path) -> list[str]:
    settings = [*settings, f"include.path={overrides}"]
    return [word for setting in settings for word in ("-c", setting)]


async def _end_group(leader: int) -> None:
    """SIGTERM first, on which git removes its own lock files."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGTERM)
        deadline = time.monotonic() + _TERM_GRACE_SECONDS
        while time.monotonic() < deadline:
            await asyncio.sleep(0.05)
            os.killpg(leader, 0)
        os.killpg(leader, signal.SIGKILL)


OLDEST = (2, 31)
"""An older git ignores GIT_CONFIG_COUNT, by which an agent's pushes are blocked."""


def require_supported_git() -> tuple[int, ...]:
    """Blocking. Returns its version."""
    program = shutil.which("git", path=child_environment()["PATH"])
    return _supported_version(program, os.stat(program).st_ctime_ns if program else 0)


@cache
def _supported_version(program: str | None, installed_at: int) -> tuple[int, ...]:
    """One that is good enough is not asked again until it is replaced."""
    said = b""
    with suppress(OSError, subprocess.SubprocessError):
        said = subprocess.check_output(["git", "--version"], env=child_environment(), timeout=30)
    version = tuple(map(int, re.findall(rb"\d+", said)[:3]))
    if version < OLDEST:
        found = f"this is {dotted(version)}" if version else "none is on PATH"
        raise FoundryError(f"Foundry needs git {dotted(OLDEST)} or later, and {found}.")
    return version


def dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))
