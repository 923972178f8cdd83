"""File locks. The kernel frees one when its last holder dies, so none is ever stale."""

import asyncio
import fcntl
import os
import time
from pathlib import Path
from typing import Self

_RETRY_SECONDS = 0.02


class Lock:
    """An exclusive `flock`, held until this and every inherited descriptor is closed."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor

    def sign(self) -> None:
        os.write(self.descriptor, f"{os.getpid()}\n".encode())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self.descriptor)


def try_lock(path: Path) -> Lock | None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    os.ftruncate(descriptor, 0)
    return Lock(descriptor)


async def take_lock(path: Path, timeout: float = 1.0) -> Lock | None:
    """Keep trying for a while, because a probe holds the lock for an instant."""
    deadline = time.monotonic() + timeout
    while (lock := try_lock(path)) is None and time.monotonic() < deadline:
        await asyncio.sleep(_RETRY_SECONDS)
    return lock


def is_held(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


def holder(path: Path) -> int | None:
    """The pid that signed the lock, while it is held."""
    signature = path.read_text().strip() if is_held(path) else ""
    return int(signature) if signature.isdigit() else None


def block_until_free(path: Path) -> None:
    with path.open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_SH)
