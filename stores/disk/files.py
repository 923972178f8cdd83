"""Writing and reading files in ways that survive a kill and a huge input."""

import os
import shutil
import stat
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import IO


def write_atomically(path: Path, content: bytes, mode: int = 0o600) -> None:
    """A reader, or the next boot, sees the old content or the new and never a mixture."""
    target = path.resolve()  # People keep settings as symlinks into a dotfiles repository.
    target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, temporary = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
    try:
        with os.fdopen(descriptor, "wb") as file:
            os.fchmod(descriptor, mode)
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        os.replace(temporary, target)
    finally:
        Path(temporary).unlink(missing_ok=True)


def create_privately(path: Path) -> Path:
    """Empty, and for its owner alone. One that exists is not even opened: closing it would drop
    this process's SQLite locks.
    """
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with suppress(FileExistsError):
        path.touch(mode=0o600, exist_ok=False)
    return path


def last_bytes(source: Path | IO[bytes], limit: int) -> bytes:
    """The end of a file of any size. A missing file is empty."""
    if not isinstance(source, Path):
        size = os.fstat(source.fileno()).st_size
        return os.pread(source.fileno(), min(size, limit), max(0, size - limit))
    try:
        with source.open("rb") as file:
            return last_bytes(file, limit)
    except FileNotFoundError:
        return b""


def last_text(source: Path | IO[bytes], limit: int) -> str:
    return last_bytes(source, limit).decode(errors="replace")


def size_of(path: Path) -> int:
    """Bytes in a file, or in all files below a folder."""
    entries = path.rglob("*") if path.is_dir() else [path]
    return sum(entry.lstat().st_size for entry in entries if entry.is_file())


def delete_tree(path: Path) -> None:
    """Delete a file, a link or a folder, read-only parts included. Links are not followed."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    path.chmod(stat.S_IRWXU)
    for parent, folders, _ in os.walk(path):
        for folder in (Path(parent, name) for name in folders):
            if not folder.is_symlink():
                folder.chmod(stat.S_IRWXU)
    shutil.rmtree(path)
