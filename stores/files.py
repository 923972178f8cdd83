"""Writing and reading files in ways that survive a kill and a huge input."""

import os
import tempfile
from pathlib import Path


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


def last_bytes(path: Path, limit: int) -> bytes:
    """The end of a file of any size. A missing file is empty."""
    try:
        with path.open("rb") as file:
            file.seek(max(0, os.fstat(file.fileno()).st_size - limit))
            return file.read(limit)
    except FileNotFoundError:
        return b""


def last_text(path: Path, limit: int) -> str:
    return last_bytes(path, limit).decode(errors="replace")


def size_of(path: Path) -> int:
    """Bytes in a file, or in all files below a folder."""
    entries = path.rglob("*") if path.is_dir() else [path]
    return sum(entry.lstat().st_size for entry in entries if entry.is_file())
