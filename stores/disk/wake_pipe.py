"""A named pipe by which a command wakes the engine at once. A lost wake only costs time.

It is a pipe because a socket's path can have only about a hundred bytes. Each side opens it for
both reading and writing, so that neither waits for the other, meets its end or gets a SIGPIPE.
"""

import asyncio
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from stores.home import Home

_FLAGS = os.O_RDWR | os.O_NONBLOCK | os.O_NOFOLLOW


def wake(home: Home) -> None:
    with suppress(OSError):  # There is no engine, or the pipe is full of wakes already.
        descriptor = os.open(home.wake_pipe, _FLAGS)
        try:
            os.write(descriptor, b"!")
        finally:
            os.close(descriptor)


@contextmanager
def heard_by(home: Home, on_wake: Callable[[], None]) -> Iterator[None]:
    """For the holder of the engine lock, since each wake reaches only one reader."""

    def drain() -> None:
        with suppress(BlockingIOError):
            os.read(descriptor, 1 << 16)
        on_wake()

    def remove() -> None:
        with suppress(OSError):
            home.wake_pipe.unlink()

    loop = asyncio.get_running_loop()
    with ExitStack() as undo:
        remove()  # A killed engine leaves it, and a copy of the home may have made a file of it.
        with suppress(OSError):  # Some file systems have no pipes.
            home.wake_pipe.parent.mkdir(mode=0o700, exist_ok=True)
            os.mkfifo(home.wake_pipe, 0o600)
            undo.callback(remove)
            descriptor = os.open(home.wake_pipe, _FLAGS)
            undo.callback(os.close, descriptor)
            loop.add_reader(descriptor, drain)
            undo.callback(loop.remove_reader, descriptor)
        yield
