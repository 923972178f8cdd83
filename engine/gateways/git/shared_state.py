"""A snapshot of what a repository's worktrees share and git obeys: hooks, settings, `info/`.

Only the settings that run a program, name an author, alter content or choose where git connects are
in it. The rest, such as `branch.*`, are written by ordinary tools all day long.
"""

import asyncio
import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Literal, TypeAlias

from engine.gateways.git.repository import Repository
from stores.record import Record

TRANSPORT = re.compile(
    r"remote\..+\.(url|pushurl|proxy|receivepack|uploadpack|vcs)|remote\.pushdefault"
    r"|(url|http|credential|protocol|ssh)\..+|core\.(sshcommand|gitproxy|askpass)"
    r"|lfs\.(url|pushurl|customtransfer\..+|standalonetransferagent)"
)
_WATCHED = re.compile(
    rf"{TRANSPORT.pattern}|(user|author|committer)\.(name|email)|user\.signingkey"
    r"|core\.(hookspath|editor|pager|attributesfile|excludesfile|worktree|bare|autocrlf|eol"
    r"|alternaterefscommand|usereplacerefs)|(filter|gpg|hook|include|includeif|pager)\..+"
    r"|diff\.(external|.+\.(command|textconv))|merge\..+\.driver|(diff|merge)tool\..+\.cmd"
    r"|trailer\..+\.(cmd|command)|(commit|tag|push)\.gpgsign|push\.pushoption|sequence\.editor"
    r"|lfs\.extension\..+|init\.templatedir"
)
_RUNS_IF_IT_SAYS_SO = re.compile(r"alias\..+|submodule\..+\.update")
_SWITCH = re.compile(r"true|false|yes|no|on|off|[01]?", re.IGNORECASE)
_LFS_FILTER = re.compile(r"git-lfs (clean|smudge|filter-process)( --skip)?( -- %f)?|true")
_LFS_HOOK = re.compile(
    rb'#!/bin/sh\ncommand -v git-lfs >/dev/null 2>&1 \|\| \{ (echo|printf) >&2( "[^"$`]*")+;'
    rb' exit 2; \}\ngit lfs [a-z-]+ "\$@"\n?'
)
_WORKTREE_NAME = re.compile(rb"/(wi_[0-9a-f]{24}|warm-[0-9a-f]{8})(\.[\w-]+)?/")
_FILES = ("info/attributes", "info/exclude", "info/grafts", "objects/info/alternates")
_REFS = ("packed-refs", "refs/replace", "reftable/tables.list")
_MOST_HOOK_FILES = 2000
_READ_WHOLE = 1 << 20


class Entry(Record):
    kind: Literal["setting", "hook", "file", "ref"]
    name: str
    value: str
    """A setting's values, a line each. For the rest, a digest."""
    source: str = ""
    """The file that holds a setting."""
    in_any_worktree: str | None = None
    """For a hook that names one of Foundry's worktrees, a digest without that name."""

    @property
    def label(self) -> str:
        if self.kind == "setting":
            return f"{self.name} in {self.source}"
        return f"the hook {self.name}" if self.kind == "hook" else self.name


def are_alike(one: Entry | None, other: Entry | None) -> bool:
    """Each run's setup may install the same hook again, with its own worktree's path in it."""
    if one is None or other is None:
        return one is other
    return one.value == other.value or (one.in_any_worktree or "-") == other.in_any_worktree


Snapshot: TypeAlias = dict[str, Entry]
"""By label, with the settings in the order in which git reads them."""
_Stamps: TypeAlias = dict[Path, tuple[int, ...] | None]
_latest: dict[tuple[Path, Path | None], tuple[_Stamps, Snapshot]] = {}


async def take(repository: Repository, own_config: Path | None = None) -> Snapshot:
    """`own_config` is a worktree's `config.worktree`. Git is asked only if a file has changed."""
    key = (repository.checkout, own_config)
    stamps, snapshot = _latest.get(key, ({}, {}))
    if stamps and stamps == await asyncio.to_thread(_stamp, stamps):
        return snapshot
    reading = _Reading(repository)
    snapshot = await reading.everything(own_config)
    if len(_latest) > 64:
        _latest.clear()
    _latest[key] = (reading.stamps, snapshot)
    return snapshot


class _Reading:
    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._git_dir = repository.git_dir
        self._entries: Snapshot = {}
        self._hook_folders = [self._git_dir / "hooks"]
        self._files_read: set[Path] = set()
        self._included: list[Path] = []
        self.stamps: _Stamps = {}

    async def everything(self, own_config: Path | None) -> Snapshot:
        settings_home = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        self._depend_on(Path.home() / ".gitconfig", settings_home / "git/config")
        self._depend_on(*(self._git_dir / it for it in ("config", "config.worktree", *_REFS)))
        await self._settings()
        # An include that does not apply in the checkout may apply in a worktree.
        for path in [*self._included, *filter(None, [own_config])]:
            self._depend_on(path)
            if path.is_file() and path.resolve() not in self._files_read:
                await self._settings("--includes", "--file", str(path))
        self._depend_on(*(self._git_dir / "refs/replace").glob("*"))
        if await asyncio.to_thread(self._may_have_replace_refs):
            for name, commit in (await self._repository.refs("refs/replace/")).items():
                self._add(Entry(kind="ref", name=f"refs/replace/{name}", value=commit))
        for name in _FILES:
            self._depend_on(path := self._git_dir / name)
            if value := await asyncio.to_thread(_digest, path):
                self._add(Entry(kind="file", name=self._shown(path), value=value))
        for folder in dict.fromkeys(self._hook_folders):
            await asyncio.to_thread(self._hooks, folder, await self._tracked(folder))
        return self._entries

    async def _settings(self, *source: str) -> None:
        asked = ("config", *source, "--list", "-z", "--show-scope", "--show-origin")
        fields = await self._repository.git.read_list(*asked)
        for scope, origin, setting in zip(fields[::3], fields[1::3], fields[2::3], strict=True):
            if scope == "command" and not source:  # Foundry's own. So is the scope of `--file`.
                continue
            file = self._repository.checkout / origin.removeprefix("file:")
            name, _, value = setting.partition("\n")
            if file not in self.stamps:
                self._depend_on(file)
            self._files_read.add(file.resolve())
            if name.startswith("include") and name.endswith(".path"):
                self._included.append(file.parent / os.path.expanduser(value))
            elif name == "core.hookspath" and value:
                folder = self._repository.checkout / os.path.expanduser(value)
                self._hook_folders.append(folder.parent if folder.name == "_" else folder)  # husky
            if _is_watched(name, value):
                shown = self._shown(file)
                entry = Entry(kind="setting", name=_text(name), value=_text(value), source=shown)
                if earlier := self._entries.get(entry.label):
                    entry = entry.but(value=f"{earlier.value}\n{entry.value}")
                self._add(entry)

    def _may_have_replace_refs(self) -> bool:
        packed, loose, table = (self._git_dir / name for name in _REFS)
        if loose.exists() or table.exists() or not packed.exists():
            return loose.exists() or table.exists()
        with packed.open("rb") as file:
            return any(b" refs/replace/" in line for line in file)

    async def _tracked(self, folder: Path) -> dict[Path, str]:
        checkout = self._repository.checkout
        folder = Path(os.path.normpath(folder))
        if not folder.is_relative_to(checkout) or ".git" in folder.relative_to(checkout).parts:
            return {}
        self._depend_on(self._git_dir / "index")
        listing = await self._repository.git.read_list("ls-files", "-sz", f":(literal){folder}")
        pairs = (line.partition("\t") for line in listing)
        return {checkout / name: fields.split()[1] for fields, _, name in pairs}

    def _hooks(self, folder: Path, tracked: dict[Path, str]) -> None:
        """One that is as it was committed is left out: switching branches changes those."""
        for path in islice(self._files_below(folder), _MOST_HOOK_FILES):
            self._depend_on(path)
            if path.suffix == ".sample" or not (value := _digest(path)):
                continue
            content = path.read_bytes() if path.stat().st_size <= _READ_WHOLE else b"?"
            if not _LFS_HOOK.fullmatch(content) and tracked.get(path) not in _blob_ids(content):
                runs = " executable" * os.access(path, os.X_OK)
                entry = Entry(kind="hook", name=self._shown(path), value=value + runs)
                if (nameless := _WORKTREE_NAME.sub(b"/\0/", content)) != content:
                    entry = entry.but(in_any_worktree=hashlib.sha256(nameless).hexdigest() + runs)
                self._add(entry)

    def _files_below(self, folder: Path) -> Iterator[Path]:
        self._depend_on(folder)
        holds_everything = self._repository.checkout.is_relative_to(os.path.normpath(folder))
        for parent, folders, names in os.walk(folder):
            self._depend_on(Path(parent))
            kept = [] if holds_everything else set(folders) - {"__pycache__", "node_modules"}
            folders[:] = sorted(kept)
            yield from (Path(parent, name) for name in sorted(names))

    def _depend_on(self, *paths: Path) -> None:
        self.stamps = _stamp(paths) | self.stamps

    def _add(self, entry: Entry) -> None:
        self._entries[entry.label] = entry

    def _shown(self, path: Path) -> str:
        for top in (self._repository.checkout, self._repository.checkout.resolve()):
            if path.is_relative_to(top):
                return _text(os.path.normpath(path.relative_to(top)))
        return _text(str(path))


def _is_watched(name: str, value: str) -> bool:
    if name.startswith("filter.lfs."):
        return not _LFS_FILTER.fullmatch(value)
    if name == "core.fsmonitor" or name.startswith("pager."):
        return not _SWITCH.fullmatch(value)
    if _RUNS_IF_IT_SAYS_SO.fullmatch(name):
        return value.startswith("!")
    return bool(_WATCHED.fullmatch(name))


def _digest(path: Path) -> str | None:
    """None for a file that says nothing, or that git could not read either."""
    if not path.is_file() or not os.access(path, os.R_OK) or not path.stat().st_size:
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _blob_ids(content: bytes) -> set[str]:
    blob = b"blob %d\0%s" % (len(content), content)
    return {hashlib.new(name, blob).hexdigest() for name in ("sha1", "sha256")}


def _stamp(paths: Iterable[Path]) -> _Stamps:
    def of(path: Path) -> tuple[int, ...] | None:
        try:
            found = path.stat()
        except OSError:
            return None
        return (found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns)

    return {path: of(path) for path in paths}


def _text(raw: str) -> str:
    return raw.encode(errors="backslashreplace").decode()
