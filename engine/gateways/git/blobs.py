"""What two trees hold, read as it is stored: no attribute, filter or replace ref has a say."""

import asyncio
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import IO

from engine.gateways.environment import environment_with_tokens
from engine.gateways.git.commands import GitError
from engine.gateways.git.repository import Repository

LARGEST_FILE = 50 << 20
"""GitHub warns at this size, and refuses a push at twice as much."""
_CHUNK = 1 << 20
_NO_CONTENT = (b"000000", b"160000")


@dataclass(frozen=True)
class Blob:
    id: str
    size: int


@dataclass(frozen=True)
class FileChange:
    path: str
    old: Blob | None
    new: Blob | None

    @property
    def is_large(self) -> bool:
        return any(blob and blob.size > LARGEST_FILE for blob in (self.old, self.new))


async def file_changes(repository: Repository, old: str, new: str) -> tuple[FileChange, ...]:
    """Both must be object ids, since the answer is remembered. A rename is two changes."""
    return await asyncio.to_thread(_file_changes, repository.git_dir, old, new)


@lru_cache(maxsize=8)
def _file_changes(git_dir: Path, old: str, new: str) -> tuple[FileChange, ...]:
    fields = _run(git_dir, "diff-tree", "-r", "-z", "--raw", "--no-renames", old, new).split(b"\0")
    sides = []
    for status in fields[:-1:2]:
        old_mode, new_mode, old_id, new_id, _ = status.removeprefix(b":").split()
        pairs = ((old_mode, old_id), (new_mode, new_id))
        sides.append([None if mode in _NO_CONTENT else id_ for mode, id_ in pairs])
    ids = list({id_ for pair in sides for id_ in pair if id_})
    sizes = _run(git_dir, "cat-file", "--batch-check=%(objectsize)", stdin=b"\n".join([*ids, b""]))
    blobs: dict[bytes | None, Blob] = {}
    for id_, size in zip(ids, sizes.splitlines(), strict=False):
        if not size.isdigit():
            raise GitError("cat-file", size.decode())
        blobs[id_] = Blob(id_.decode(), int(size))
    return tuple(
        FileChange(path.decode(errors="surrogateescape"), blobs.get(before), blobs.get(after))
        for path, (before, after) in zip(fields[1::2], sides, strict=True)
    )


class ObjectReader:
    """Blocking. Each object must be read to its end before the next is asked for."""

    def __init__(self, requests: IO[bytes], replies: IO[bytes]) -> None:
        self._requests = requests
        self._replies = replies

    def chunks(self, name: str, *, missing_ok: bool = False) -> Iterator[bytes]:
        self._requests.write(f"{name}\n".encode())
        self._requests.flush()
        size = self._replies.readline().strip()
        if not size.isdigit():
            if missing_ok and size.endswith(b"missing"):
                return
            raise GitError("cat-file", f"cannot read {name}")
        left = int(size)
        while left:
            if not (chunk := self._replies.read(min(left, _CHUNK))):
                raise GitError("cat-file", f"{name} is cut short")
            left -= len(chunk)
            yield chunk
        self._replies.read(1)


@contextmanager
def object_reader(repository: Repository) -> Iterator[ObjectReader]:
    with subprocess.Popen(
        _command(repository.git_dir, "cat-file", "--batch=%(objectsize)"),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=environment_with_tokens(),
        cwd="/",
    ) as process:
        assert process.stdin is not None
        assert process.stdout is not None
        yield ObjectReader(process.stdin, process.stdout)


def _run(git_dir: Path, *args: str, stdin: bytes = b"") -> bytes:
    done = subprocess.run(
        _command(git_dir, *args),
        input=stdin,
        capture_output=True,
        env=environment_with_tokens(),
        cwd="/",
    )
    if done.returncode:
        raise GitError(args[0], done.stderr.decode(errors="replace"))
    return done.stdout


def _command(git_dir: Path, *args: str) -> list[str]:
    plainly = ("--no-replace-objects", "-c", "core.fsmonitor=false")
    return ["git", "-C", str(git_dir), f"--git-dir={git_dir}", *plainly, *args]
