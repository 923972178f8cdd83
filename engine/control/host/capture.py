"""Running a command with its output in files, so that it does not flood an agent's context."""

import os
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from stores.disk.files import create_privately, last_text
from stores.errors import InvalidInput
from stores.home import Home

_TAIL_BYTES = 2048


@dataclass(frozen=True)
class Captured:
    exit_code: int
    """Negative if a signal ended it."""
    stdout: Path
    stderr: Path

    def tails(self) -> dict[str, str]:
        streams = {"stdout": self.stdout, "stderr": self.stderr}
        return {name: last_text(path, _TAIL_BYTES) for name, path in streams.items()}


def capture(argv: Sequence[str], log_dir: Path | None) -> Captured:
    if log_dir is None:
        home = Home.from_environment()
        home.create()
        log_dir = home.tool_logs
    stem = log_dir.expanduser().resolve() / f"{os.getpid()}-{time.time_ns()}"
    stdout, stderr = stem.with_suffix(".stdout.log"), stem.with_suffix(".stderr.log")
    try:
        with create_privately(stdout).open("wb") as out, create_privately(stderr).open("wb") as err:
            return Captured(subprocess.call(argv, stdout=out, stderr=err), stdout, stderr)
    except OSError as error:
        stdout.unlink(missing_ok=True)
        stderr.unlink(missing_ok=True)
        raise InvalidInput(f"Cannot run {argv[0]}: {error.strerror}.") from None
