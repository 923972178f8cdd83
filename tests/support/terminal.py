"""The control centre, open in a pseudo-terminal whose output is read and dropped."""

import os
import pty
import subprocess
import threading
from contextlib import suppress

from tests.support.world import FOUNDRY


class Terminal:
    def __init__(self, world):
        self._ours, theirs = pty.openpty()
        self._process = subprocess.Popen(
            [FOUNDRY],
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            cwd=world.root,
            env=os.environ | {"TERM": "xterm-256color", "COLUMNS": "120", "LINES": "36"},
            start_new_session=True,
        )
        os.close(theirs)
        self._reader = threading.Thread(target=self._drain)
        self._reader.start()

    def is_alive(self):
        return self._process.poll() is None

    def _drain(self):
        with suppress(OSError):
            while os.read(self._ours, 65536):
                pass

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        self._reader.join()
        os.close(self._ours)
