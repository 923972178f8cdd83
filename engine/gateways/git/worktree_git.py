"""Git as Foundry runs it in a worktree: with the owner's settings, and blind to nothing.

A worktree does not get what the owner has through `config.worktree` or a conditional include, and
whatever runs in it can change its configuration. So the settings that decide what is checked out
and what is stored are read in the owner's checkout, kept with the worktree, and given to every
command.
"""

import asyncio
import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import Field

from engine.gateways.git import owner_hooks
from engine.gateways.git.commands import Git, GitError
from engine.gateways.git.config import read_config
from stores.disk.files import write_atomically
from stores.record import Record
from stores.text import digest

_OF_THE_OWNER = r"^(core\.(autocrlf|eol|attributesfile|excludesfile|filemode)|(filter|lfs)\..*)$"
_PROGRAMS = (
    r"^(filter\..*\.(clean|smudge|process)|merge\..*\.driver"
    r"|core\.(sshcommand|askpass)|credential\..*helper)$"
)
_DEFAULTS = {"core.autocrlf": "false", "core.eol": "native"}
_OF_ONE_WORKTREE = frozenset(
    {
        *("checkout-index", "cherry-pick", "clean", "commit", "read-tree", "reflog", "reset"),
        *("revert", "update-index", "update-ref", "write-tree"),
    }
)
"""As Foundry uses them, these write only objects, and a worktree's own files, index and HEAD."""
_SEES_EVERY_FILE = (
    "core.checkStat=default",
    "core.ignoreStat=false",
    "core.safecrlf=false",
    "core.sparseCheckout=false",
    "core.splitIndex=false",
    "core.trustCtime=true",
    "core.untrackedCache=false",
    "index.sparse=false",
)
_OBJECT_ID = re.compile("[0-9a-f]{40}|[0-9a-f]{64}")
_MOST_KNOWN, _LONGEST_KNOWN = 256, 16_000
_known: dict[tuple[Path, tuple[str, ...]], str] = {}


class Notes(Record):
    """What Foundry keeps about a worktree. It is empty for one that an earlier version made."""

    trunk: str = "HEAD"
    """The commit whose hooks apply."""
    of_the_owner: dict[str, str] = Field(default_factory=dict)
    of_the_disk: dict[str, bool] = Field(default_factory=dict)
    """The repository's own configuration describes the disk that it was cloned on."""
    empty_folders: tuple[str, ...] = ()
    """Those that `copy` and the setup command made."""

    @classmethod
    async def take(cls, owner: Git, folder: Path, trunk: str) -> "Notes":
        listing = await owner.read_or_none("config", "-z", "--get-regexp", _OF_THE_OWNER) or ""
        entries = (entry.partition("\n") for entry in listing.split("\0")[:-1])
        given = {name: value if has_value else "true" for name, has_value, value in entries}
        return cls(trunk=trunk, of_the_owner=_DEFAULTS | given, of_the_disk=_probe(folder))

    @property
    def settings(self) -> list[str]:
        found = {name: str(value).lower() for name, value in self.of_the_disk.items()}
        return [f"{name}={value}" for name, value in (self.of_the_owner | found).items()]


class GitWithoutReplacements(Git):
    """It reads each object as it is. What `git replace` shows instead is never what is pushed."""

    def __init__(self, directory: Path, lock: Path) -> None:
        super().__init__(directory, lock)
        self._env["GIT_NO_REPLACE_OBJECTS"] = "1"

    async def read_about(self, revision: str, *args: str) -> str:
        """What an object id names never changes, so it is asked once."""
        if (answer := _known.get((self.directory, args))) is None:
            answer = await self.read(*args)
            if _OBJECT_ID.fullmatch(revision) and len(answer) <= _LONGEST_KNOWN:
                if len(_known) >= _MOST_KNOWN:
                    _known.clear()
                _known[self.directory, args] = answer
        return answer


class WorktreeGit(GitWithoutReplacements):
    def __init__(self, directory: Path, owner: Git, admin: Path | None = None) -> None:
        """`admin` stands in for the git folder that the worktree's `.git` names."""
        super().__init__(directory, owner.lock)
        self._owner = owner
        self._admin = admin
        self.hook_variables = owner.hook_variables
        if admin:
            self._env |= {"GIT_DIR": str(admin), "GIT_WORK_TREE": str(directory)}

    @property
    def admin(self) -> Path:
        """Its own git folder, which holds its index and HEAD. It may not exist."""
        link = self.directory / ".git"
        if self._admin is None and link.is_file():
            named = link.read_bytes().removeprefix(b"gitdir: ").rstrip(b"\r\n").replace(b"\0", b"")
            return Path(os.path.realpath(self.directory / os.fsdecode(named[:1000])))
        return self._admin or link

    @property
    def own_lock(self) -> Path:
        if self.directory == self._owner.directory:  # A clone, which shares nothing.
            return self.lock
        return self.lock.with_name(f"worktree-{digest(str(self.directory))}.lock")

    @property
    def kept(self) -> Path:
        """A folder for Foundry's use, which goes when the worktree does."""
        return self.admin / "foundry"

    @property
    def notes(self) -> Notes:
        try:
            return Notes.model_validate_json((self.kept / "notes.json").read_bytes())
        except OSError:
            return Notes()

    def keep(self, notes: Notes) -> None:
        write_atomically(self.kept / "notes.json", notes.to_text().encode())

    async def confine_programs(self) -> None:
        """Before any file is checked out, since that runs filters."""
        if confiner := self._owner.confiner:
            named = {it.key: it.value for it in await read_config(self._owner, _PROGRAMS)}
            given = await asyncio.to_thread(confiner.programs, self.directory, self.kept, named)
            self.keep(self.notes.but(of_the_owner=self.notes.of_the_owner | given))

    async def ask(self, *args: str, env: Mapping[str, str] | None = None) -> tuple[int, str, str]:
        options = [word for setting in self._settings() for word in ("-c", setting)]
        return await super().ask(*options, *args, env=env)

    async def write(
        self, *args: str, settings: Sequence[str] = (), hooks: bool = False, **options: Any
    ) -> str:
        chosen = [*self._settings(), *settings]
        if not hooks:
            return await super().write(*args, settings=chosen, **options)
        await self.settled()
        # A push is left out, since it also prints whatever the remote's hooks do.
        if args[0] == "commit" and not await owner_hooks.may_exist(self._owner):
            chosen.append(f"core.hooksPath={os.devnull}")
            return await super().write(*args, settings=chosen, hooks=True, relayed=False, **options)
        found = await owner_hooks.prepare(self._owner, self, self.notes.trunk)
        folder = found.folder
        if confiner := self._owner.confiner:
            folder = await asyncio.to_thread(confiner.hooks, self.directory, folder)
        chosen.append(f"core.hooksPath={folder}")
        # Not discarded if this is cancelled, since git then goes on and still needs them.
        try:
            said = await super().write(*args, settings=chosen, hooks=True, **options)
        except GitError:
            found.discard()
            raise
        found.discard()
        return said

    def _lock_for(self, args: Sequence[str]) -> Path:
        names_a_ref = any(word.startswith("refs/") for word in args)
        is_own = not args or (args[0] in _OF_ONE_WORKTREE and not names_a_ref)
        # Submodules are cloned into the worktree's own git folder, once `init` has recorded them.
        is_own |= tuple(args[:2]) == ("submodule", "update")
        return self.own_lock if is_own else self.lock

    def _settings(self) -> list[str]:
        return [*self.notes.settings, *_SEES_EVERY_FILE]


def _probe(folder: Path) -> dict[str, bool]:
    with tempfile.TemporaryDirectory(dir=folder) as name:
        plain, program, link = (Path(name, each) for each in ("plain", "program", "link"))
        plain.touch(0o600)
        program.touch(0o700)
        with suppress(OSError):
            link.symlink_to(plain)
        return {
            "core.filemode": bool(program.stat().st_mode & ~plain.stat().st_mode & 0o100),
            "core.ignorecase": Path(name, "PLAIN").exists(),
            "core.symlinks": link.is_symlink(),
        }
