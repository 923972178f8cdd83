"""What can be told from a repository's files, where running git would cost too much."""

import os
from contextlib import suppress
from pathlib import Path


def own_git_dir(checkout: Path) -> Path:
    """`.git`, or the folder that a `.git` file names."""
    entry = checkout / ".git"
    return _named_in(entry, b"gitdir: ") if entry.is_file() else entry.resolve()


def is_linked_worktree(checkout: Path) -> bool:
    return (own_git_dir(checkout) / "commondir").exists()


def written_at(checkout: Path, ref: str) -> float:
    """When a file that may hold the ref was last written. It has not moved since."""
    git_dir = own_git_dir(checkout)
    if (git_dir / "commondir").exists():
        git_dir = _named_in(git_dir / "commondir")
    for name in (ref, "reftable/tables.list", "packed-refs"):
        with suppress(FileNotFoundError, NotADirectoryError):
            return (git_dir / name).stat().st_mtime
    return 0


def _named_in(file: Path, prefix: bytes = b"") -> Path:
    named = file.read_bytes().removeprefix(prefix).rstrip(b"\r\n")
    return (file.parent / os.fsdecode(named)).resolve()
