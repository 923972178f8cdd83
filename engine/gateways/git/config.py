"""How a working tree is set up: its configuration, and where its git folder is."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # Workers import this module without it.
    from engine.gateways.git.commands import Git


@dataclass(frozen=True)
class Entry:
    key: str
    value: str
    file: str | None
    """Absolute. None for a setting from the environment."""


async def read_config(git: "Git", pattern: str) -> list[Entry]:
    """In the order that git reads them, so the last value of a key is the one in force."""
    listing = await git.read_or_none("config", "-z", "--show-origin", "--get-regexp", pattern)
    fields = (listing or "").split("\0")[:-1]
    entries = []
    for source, setting in zip(fields[::2], fields[1::2], strict=True):
        key, has_value, value = setting.partition("\n")
        kind, _, name = source.partition(":")
        file = str((git.directory / name).resolve()) if kind == "file" else None
        entries.append(Entry(key, value if has_value else "true", file))
    return entries


def as_config(key: str, value: str) -> str:
    """One setting, as a file of them has it."""

    def quoted(text: str) -> str:
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'

    section, *middle, name = key.split(".")
    heading = f"{section} {quoted('.'.join(middle))}" if middle else section
    return f"[{heading}]\n\t{name} = {quoted(value)}\n"


def own_git_dir(checkout: Path) -> Path:
    """`.git`, or the folder that a `.git` file names."""
    entry = checkout / ".git"
    return _named_in(entry, b"gitdir: ") if entry.is_file() else entry.resolve()


def shared_git_dir(checkout: Path) -> Path:
    own = own_git_dir(checkout)
    return _named_in(own / "commondir") if (own / "commondir").exists() else own


def is_linked_worktree(checkout: Path) -> bool:
    return (own_git_dir(checkout) / "commondir").exists()


def written_at(checkout: Path, ref: str) -> float:
    """When a file that may hold the ref was last written, which costs less than running git."""
    git_dir = shared_git_dir(checkout)
    for name in (ref, "reftable/tables.list", "packed-refs"):
        with suppress(FileNotFoundError, NotADirectoryError):
            return (git_dir / name).stat().st_mtime
    return 0


def _named_in(file: Path, prefix: bytes = b"") -> Path:
    named = file.read_bytes().removeprefix(prefix).rstrip(b"\r\n")
    return (file.parent / os.fsdecode(named)).resolve()
