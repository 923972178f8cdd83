"""Running the owner's shell or editor on this terminal, while the event loop keeps turning."""

import asyncio
import os
import shlex
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from foundry_tui.text import clean
from stores.errors import Refused

_LOOK_SECONDS = 0.05
# Any other editor takes `+LINE FILE`, as vi, nano, emacs, micro and kakoune do.
_AT_A_LINE = {
    **dict.fromkeys(["code", "code-insiders", "codium", "cursor"], ("--goto", "{file}:{line}")),
    **dict.fromkeys(["hx", "helix", "subl", "zed"], ("{file}:{line}",)),
    **dict.fromkeys(["idea", "pycharm", "kate", "mate"], ("--line", "{line}", "{file}")),
}


@dataclass(frozen=True)
class Program:
    command: Sequence[str]
    folder: Path | None = None
    greeting: str = ""
    environment: Mapping[str, str] | None = None
    """Beyond this process's own."""
    controls_jobs: bool = False
    """It deals with Ctrl-Z itself. Any other program would stop with nothing to wake it."""

    async def run(self) -> int:
        if self.greeting:
            os.write(1, f"{clean(self.greeting)}\n".encode())
        env = {**os.environ, **(self.environment or {})}
        with _lent(self.controls_jobs):
            try:
                process = await asyncio.to_thread(
                    subprocess.Popen, self.command, cwd=self.folder, env=env
                )
            except OSError as error:
                raise Refused(f"Cannot run {self.command[0]}: {error.strerror}.") from None
            while (code := process.poll()) is None:
                await asyncio.sleep(_LOOK_SECONDS)
        return code


def shell(folder: Path, greeting: str) -> Program:
    return Program([os.environ.get("SHELL") or "/bin/sh"], folder, greeting, controls_jobs=True)


def editor_name() -> str:
    return os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"


def editor(file: Path, line: int | None = None, folder: Path | None = None) -> Program:
    """The setting is a shell command, as it is for git. The file's name is only an argument."""
    program = Path(editor_name().strip().partition(" ")[0].strip("'\"")).name
    forms = _AT_A_LINE.get(program, ("+{line}", "{file}")) if line else ("{file}",)
    arguments = shlex.join(form.format(file=file, line=line) for form in forms)
    return Program(["/bin/sh", "-c", f"{editor_name()} {arguments}"], folder)


@contextmanager
def _lent(may_suspend: bool) -> Iterator[None]:
    """The keys that interrupt and suspend reach this process too, and it may be the engine."""

    def carry_on(*_: object) -> None:
        """Unlike ignoring a signal, this is not passed on to the program."""

    before = {
        signal.SIGQUIT: signal.signal(signal.SIGQUIT, carry_on),
        signal.SIGTSTP: signal.signal(signal.SIGTSTP, carry_on if may_suspend else signal.SIG_IGN),
    }
    try:
        yield
    finally:
        before[signal.SIGTTOU] = signal.signal(signal.SIGTTOU, signal.SIG_IGN)
        with suppress(OSError):  # A shell that was killed has not given the terminal back.
            os.tcsetpgrp(0, os.getpgrp())
        for number, handler in before.items():
            signal.signal(number, handler)
