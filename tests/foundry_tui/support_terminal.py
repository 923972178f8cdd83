"""The installed command in a real pseudo-terminal."""

import os
import pty
import select
import subprocess
import termios
from contextlib import suppress

import pyte

from tests.support.waiting import until
from tests.support.world import FOUNDRY

ESCAPE = "\x1b[27u"
"""Spelt so that it cannot be taken for the start of another key."""

# A session leader's first terminal becomes its controlling one when it is opened by name.
_TAKE_THE_TERMINAL = 'exec "$@" <"$0" >"$0" 2>"$0"'


class Terminal:
    """Nothing is read from the terminal except while a test is looking at it."""

    def __init__(self, *args, size=(120, 36), env=None, controlling=True, command=(FOUNDRY,)):
        self.fd, self._far_end = pty.openpty()
        termios.tcsetwinsize(self.fd, size[::-1])
        self.received = bytearray()
        self.screen = pyte.Screen(*size)
        self._stream = pyte.ByteStream(self.screen)
        self._drawn, self._text = 0, ""
        taking = ["/bin/sh", "-c", _TAKE_THE_TERMINAL, os.ttyname(self._far_end)]
        inherited = {k: v for k, v in os.environ.items() if k not in ("COLUMNS", "LINES")}
        self.process = subprocess.Popen(
            [*(taking if controlling else []), *command, *args],
            stdin=self._far_end,
            stdout=self._far_end,
            stderr=self._far_end,
            env=inherited | {"TERM": "xterm-256color", "COLORTERM": "truecolor"} | (env or {}),
            start_new_session=True,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.hang_up()
        os.close(self._far_end)

    def type(self, keys):
        os.write(self.fd, keys.encode())

    def read(self, wait=0):
        """Returns what arrived."""
        before = len(self.received)
        while self.fd is not None and select.select([self.fd], [], [], wait)[0]:
            self.received += os.read(self.fd, 1 << 16)
            wait = 0
        return bytes(self.received[before:])

    def text(self):
        self.read()
        if fresh := bytes(self.received[self._drawn :]):
            self._stream.feed(fresh)
            self._drawn += len(fresh)
            self._text = "\n".join(self.screen.display)
        return self._text

    def sees(self, *texts):
        try:
            until(lambda: all(text in shown for shown in [self.text()] for text in texts))
        except AssertionError:
            raise AssertionError(f"{texts} never showed:\n{self.text()}") from None

    def is_full(self):
        return not select.select([], [self._far_end], [], 0)[1]

    def hang_up(self):
        if self.fd is not None:
            with suppress(OSError):
                os.close(self.fd)
            self.fd = None

    def exit_code(self):
        until(lambda: not self.read() and self.process.poll() is not None, "it to exit")
        self.read()
        return self.process.returncode
