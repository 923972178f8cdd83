"""The logs of failed gates, and their pruning."""

import logging
import shutil
import time
import uuid
from collections.abc import Mapping
from pathlib import Path

from engine.gateways.processes import Finished
from stores import limits, times
from stores.files import create_privately, last_bytes, size_of

LARGEST_LOG = limits.LOG + (1 << 16)
"""With room for the note of what was dropped, and the line that the cut fell in."""
OLDEST_SECONDS = 14 * 86_400
MOST_BYTES = 1 << 30

log = logging.getLogger(__name__)


def keep_logs(root: Path, runs: Mapping[str, Finished]) -> tuple[str, ...]:
    """Copy each run's streams, under its name, into a new folder. Failing to is only a warning."""
    folder = root / f"{times.now():%Y%m%dT%H%M%SZ}-{uuid.uuid4()}"
    try:
        folder.mkdir(mode=0o700, parents=True)
        kept = [
            copy_end(stream, folder / f"{name}.{label}.log")
            for name, finished in runs.items()
            for label, stream in (("stdout", finished.stdout), ("stderr", finished.stderr))
        ]
        prune(root)
    except OSError as error:
        log.warning("Could not keep gate logs in %s: %s", folder, error)
        return ()
    return tuple(map(str, kept))


def prune(root: Path, most_bytes: int = MOST_BYTES) -> None:
    """Folder names start with their time, so the newest sort last and are kept first."""
    total = 0
    for folder in sorted((path for path in root.iterdir() if path.is_dir()), reverse=True):
        total += size_of(folder)
        if total > most_bytes or time.time() - folder.stat().st_mtime > OLDEST_SECONDS:
            shutil.rmtree(folder, ignore_errors=True)


def copy_end(source: Path, target: Path) -> Path:
    size = size_of(source)
    note = f"[the last {LARGEST_LOG} of {size} bytes]\n" if size > LARGEST_LOG else ""
    create_privately(target).write_bytes(note.encode() + last_bytes(source, LARGEST_LOG))
    return target
