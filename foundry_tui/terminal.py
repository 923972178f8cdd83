"""Outliving the terminal: it may hang up, stop reading, or be lent to another program."""

import asyncio
import os
import select
import signal
import tempfile
import termios
import tty
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from textual.app import App, SuspendNotSupported
from textual.drivers import _writer_thread

from foundry_tui import programs
from foundry_tui.programs import Program
from foundry_tui.text import clean
from stores.errors import Refused

_DESCRIPTORS = (0, 1, 2)
_LOOK_SECONDS = 1


async def watch_terminal(app: App[None], leave: Callable[[], object]) -> None:
    """Call `leave` when the terminal is lost or the process is told to end."""
    # Textual's output queue is bounded, and when full it blocks the loop that the engine shares.
    _writer_thread.MAX_QUEUED_WRITES = 0  # type: ignore[misc]

    def hung_up() -> None:
        with open(os.devnull, "r+b") as nowhere:
            for descriptor in _DESCRIPTORS:
                os.dup2(nowhere.fileno(), descriptor)
        leave()

    def interrupted() -> None:
        # The screen reads Ctrl-C as a key. If it makes signals, it is for a shell or an editor.
        if not (os.isatty(0) and termios.tcgetattr(0)[tty.LFLAG] & termios.ISIG):
            leave()

    loop = asyncio.get_running_loop()
    loop.add_signal_handler(signal.SIGHUP, hung_up)
    loop.add_signal_handler(signal.SIGTERM, leave)
    loop.add_signal_handler(signal.SIGINT, interrupted)
    while os.isatty(0):  # A terminal can close without any signal.
        with ExitStack() as unpainted:
            if _is_stalled():  # Painting on would only grow the queue.
                unpainted.enter_context(app.batch_update())
                while _is_stalled():
                    await asyncio.sleep(_LOOK_SECONDS / 10)
                app.refresh(layout=True)
        await asyncio.sleep(_LOOK_SECONDS)
    hung_up()


def _is_stalled() -> bool:
    return os.isatty(2) and not select.select([], [2], [], 0)[1]


async def open_shell(app: App[Any], folder: Path) -> None:
    greeting = f"A shell in {folder}. Leave it to return to Foundry."
    await lend(app, programs.shell(folder, greeting))


async def edit_text(app: App[Any], text: str) -> str:
    with tempfile.TemporaryDirectory(prefix="foundry-") as folder:
        path = Path(folder, "draft.md")
        path.write_text(text, encoding="utf-8")
        if code := await lend(app, programs.editor(path)):
            editor = programs.editor_name()
            raise Refused(f"`{editor}` exited with code {code}, so the text is as it was.")
        return clean(path.read_text(encoding="utf-8", errors="replace")).strip()


async def lend(app: App[Any], program: Program) -> int:
    """The loop keeps turning meanwhile, so the engine does too."""
    try:
        with app.batch_update(), app.suspend():
            try:
                return await program.run()
            except Refused as error:  # Textual takes the terminal back only if nothing is raised.
                failure = error
    except SuspendNotSupported:
        failure = Refused("This terminal cannot be lent to another program.")
    raise failure
