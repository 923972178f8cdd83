"""The one way to run a project's commands: gates, fixes, setup, installs, tools and scanners.

Events and prompts get a bounded view of the output. The logs of failed gates are pruned.
"""

import logging
import re
import shutil
import time
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from engine.gateways.confinement.sandbox import Sandbox
from engine.gateways.environment import child_environment, gate_timeout_scale
from engine.gateways.processes import Command, ExitReason, Finished, Processes
from engine.gateways.processes.command import LOG, REPORT
from engine.gateways.processes.passage import Passage
from engine.gateways.processes.runner import Turn
from stores import times
from stores.disk.files import create_privately, last_bytes, last_text, size_of
from stores.formats import limits
from stores.text import shorten

_DEFAULT_TIMEOUT_SECONDS = 600
_MOST_LINES = 200
_LONGEST_LINE = 500
_MOST_BYTES = 1 << 20
LARGEST_LOG = limits.LOG + (1 << 16)
"""With room for the note of what was dropped, and the line that the cut fell in."""
OLDEST_SECONDS = 14 * 86_400
MOST_BYTES = 1 << 30

log = logging.getLogger(__name__)


def scaled(seconds: float) -> float:
    return seconds * gate_timeout_scale()


@dataclass(frozen=True)
class Shell:
    processes: Processes
    directory: Path
    item_id: str
    sandbox: Sandbox | None = None
    passage: Passage | None = None
    """If its commands run on a pool."""

    def with_network(self) -> "Shell":
        """For a command whose job is to fetch packages."""
        return replace(self, sandbox=self.sandbox and self.sandbox.but(network=True))

    async def run(
        self,
        key: str,
        script: str,
        timeout: float | None = None,
        *,
        env: Mapping[str, str] | None = None,
        prints_report: bool = False,
        turn: Turn | None = None,
    ) -> Finished:
        """At most once for a `key`. A report is parsed afterwards, so it is given more room."""
        command = Command(
            argv=["/bin/sh", "-c", script],
            cwd=self.directory,
            # A gate runs code that an agent wrote, so it is refused the owner's controls too.
            env={"FOUNDRY_WORK_ITEM": self.item_id, **(env or {})},
            timeout=scaled(timeout or _DEFAULT_TIMEOUT_SECONDS),
            stdout_limit=REPORT if prints_report else LOG,
        )
        if self.passage:
            passage = self.passage.confined_by(self.sandbox)
            return await self.processes.run(key, replace(command, passage=passage))
        if self.sandbox:
            return await self.processes.run(key, partial(self.sandbox.hold, command), turn)
        as_the_owner = replace(command, env={**child_environment(), **command.env})
        return await self.processes.run(key, as_the_owner, turn)


def bounded_view(finished: Finished) -> str:
    """Each stream is tailed apart, so a noisy one cannot push out the line that names the fault."""
    out, err = _last_lines(finished.stdout), _last_lines(finished.stderr)
    out = out[-max(_MOST_LINES // 2, _MOST_LINES - len(err)) :]
    err = err[-(_MOST_LINES - len(out)) :]
    lines = [*out, *(["--- stderr ---"] if out and err else []), *err]
    if finished.exit.ending is not ExitReason.EXITED:
        lines.append(f"--- the command {finished.how_it_ended} ---")
    return "\n".join(shorten(line, _LONGEST_LINE) for line in lines)


def _last_lines(path: Path) -> list[str]:
    return last_text(path, _MOST_BYTES).splitlines()[-_MOST_LINES:]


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


def logs_named_in(text: str, root: Path) -> list[Path]:
    """Of those that `keep_logs` has kept. Whoever wrote the text, it can name no other file."""
    folders = set(re.findall(rf"{re.escape(str(root))}/([\w-]+)/", text))
    return sorted(it for name in folders for it in (root / name).glob("*.log") if str(it) in text)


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
