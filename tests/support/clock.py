"""A clock that the test sets, for its own process and for a `foundry` that it starts.

Run as a program, this file is `foundry` on that clock.
"""

import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

from stores import times
from stores.disk.files import write_atomically


class Clock:
    """It runs at the usual speed from wherever it was last set."""

    def __init__(self, path):
        self._offset = Path(path)
        self.command = [sys.executable, "-P", __file__, str(path)]

    def set(self, moment):
        ahead = datetime.fromisoformat(moment) - datetime.now(UTC)
        write_atomically(self._offset, str(ahead.total_seconds()).encode())

    def now(self):
        ahead = float(self._offset.read_text()) if self._offset.exists() else 0
        return datetime.now(UTC) + timedelta(seconds=ahead)


if __name__ == "__main__":
    times.now = Clock(sys.argv.pop(1)).now

    from foundry_tui.cli import main

    main()
