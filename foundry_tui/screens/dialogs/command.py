"""Running any command without leaving the screen: its line and its help, then its output."""

import asyncio
import codecs
import os
import signal
from collections import deque
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Input

from foundry_tui import commands
from foundry_tui.app_state import AppState
from foundry_tui.commands import FOUNDRY
from foundry_tui.embedded_engine import EngineMode
from foundry_tui.keys import Keys, Obstacles, key
from foundry_tui.programs import Program
from foundry_tui.reading.passages import GAP, Paragraph, page, quote, say
from foundry_tui.screens.dialogs.dialog import Dialog
from foundry_tui.styles import BAD, GOOD, LIVE, MUTED, stylesheet
from foundry_tui.terminal import lend
from foundry_tui.text import clean
from foundry_tui.widgets.pager import Pager
from stores.errors import FoundryError, Refused
from stores.text import shorten

_MOST_LINES = 2000
_LONGEST_LINE = 4000
_REST_SECONDS = 0.05
_THEN_WAIT = '"$@"; code=$?; printf "\\nPress enter to return to Foundry. "; read -r _; exit $code'
# These would leave something of the demo's throwaway home in the owner's account.
_NOT_IN_THE_DEMO = ("service install", "init")


class CommandDialog(Obstacles, Dialog[None]):
    DEFAULT_CSS = stylesheet(__file__)
    BINDINGS: ClassVar[Keys] = [
        Binding("enter", "send", "Run", priority=True),
        Binding("ctrl+c", "interrupt", "Interrupt", priority=True),
        Binding("down", "scroll(1)", "Scroll", key_display="↑↓"),
        Binding("up", "scroll(-1)", show=False),
        key("pagedown", "leaf(1)", "Page down", show=False),
        key("pageup", "leaf(-1)", "Page up", show=False),
    ]

    def __init__(self, app_state: AppState, line: str, checkout: Path | None) -> None:
        """Another program than Foundry runs in `checkout`, the selected project's."""
        super().__init__("Run a command")
        self._app_state = app_state
        self._checkout = checkout
        self._line = Input(clean(line), compact=True, select_on_focus=False)
        self._line.cursor_blink = False
        self._pager = Pager()
        self._pager.can_focus = False
        self._is_running = False
        self._process: asyncio.subprocess.Process | None = None
        self._succeeded: str | None = None

    def body(self) -> ComposeResult:
        yield self._line
        yield self._pager

    def on_unmount(self) -> None:
        self.action_interrupt()

    def obstacle(self, action: str) -> str | None:
        if action == "send" and self._is_running:
            return "It is still running."
        if action == "send" and self._line.value == self._succeeded:
            return "It has run."
        return "Nothing is running." if action == "interrupt" and not self._process else None

    def action_send(self) -> None:
        """A second enter closes it, where running it again might queue the same work twice."""
        if self._is_running:
            return
        if self._line.value == self._succeeded:
            self.dismiss()
        else:
            self._is_running = True
            self.app.run_worker(self._run(self._line.value))

    def action_interrupt(self) -> None:
        """As Ctrl-C in a terminal: it stops the watching, and not the work."""
        if self._process:
            with suppress(ProcessLookupError):
                self._process.send_signal(signal.SIGINT)

    def action_scroll(self, rows: int) -> None:
        self._pager.action_move(rows)

    def action_leaf(self, direction: int) -> None:
        self._pager.action_leaf(direction)

    @on(Input.Changed)
    def _explain(self) -> None:
        """The whole line comes first if its field cannot show it."""
        if self._is_running:
            return
        line = self._line.value
        said = [quote(line), GAP] if len(line) >= self._line.size.width > 0 else []
        if command := commands.command_of(line):
            said += [quote(each, MUTED) for each in command.help.split("\n")]
        elif not line.startswith(FOUNDRY):
            said.append(say((f"It runs in {self._checkout or Path.cwd()}.", MUTED)))
        self._pager.live = self._pager.following = False
        self._show(said, "help")

    async def _run(self, line: str) -> None:
        output: deque[Paragraph] = deque(maxlen=_MOST_LINES)
        try:
            program, needs_terminal = self._program(line)
            running = lend(self.app, program) if needs_terminal else self._read(program, output)
            code = await running
            ending = say((f"✗ Exit code {code}", BAD) if code else ("✓ Done", GOOD))
            self._succeeded = None if code in (1, 2) else line
        except (FoundryError, OSError) as error:
            ending = say((f"✗ {error}", BAD))
        self._is_running, self._process, self._pager.live = False, None, False
        self._show([*output, *[GAP] * bool(output), ending], "output")

    def _program(self, line: str) -> tuple[Program, bool]:
        """And whether it may ask questions, for which it is lent the terminal."""
        words, command = commands.words_of(line), commands.command_of(line)
        mode, is_ours = self._app_state.engine.mode, words[0] == FOUNDRY
        if mode is EngineMode.DEMO and command and command.name in _NOT_IN_THE_DEMO:
            raise Refused("The demo installs nothing.")
        if is_ours:
            words = commands.of_this_install(words, offline=mode is EngineMode.OFFLINE)
        if asks := not is_ours or bool(command and command.needs_terminal):
            words = ["/bin/sh", "-c", _THEN_WAIT, "sh", *words]
        folder, home = None if is_ours else self._checkout, self._app_state.store.home
        return Program(words, folder, f"$ {line}", home.environment()), asks

    async def _read(self, program: Program, output: deque[Paragraph]) -> int:
        width = {"COLUMNS": str(self._pager.size.width), "PYTHONIOENCODING": "utf-8"}
        process = self._process = await asyncio.create_subprocess_exec(
            *program.command,
            stdin=DEVNULL,
            stdout=PIPE,
            stderr=STDOUT,
            env={**os.environ, **(program.environment or {}), **width},
            start_new_session=True,
        )
        assert process.stdout is not None
        if not self.is_attached:  # It was closed while that started.
            self.action_interrupt()
        self._show([say(("Running…", LIVE))], "output")
        self._pager.live = self._pager.following = True
        decoder, rest = codecs.getincrementaldecoder("utf-8")("replace"), ""
        while chunk := await process.stdout.read(1 << 16):
            *lines, rest = (rest + decoder.decode(chunk)).split("\n")
            output.extend(quote(shorten(each, _LONGEST_LINE)) for each in lines[-_MOST_LINES:])
            rest = rest[: _LONGEST_LINE + 1]
            self._show(list(output), "output")
            await asyncio.sleep(_REST_SECONDS)
        output.extend([quote(rest)] if rest else [])
        return await process.wait()

    def _show(self, said: list[Paragraph], subject: str) -> None:
        if self.is_attached:
            self._pager.show(page(*said), subject)
            self.refresh_bindings()
