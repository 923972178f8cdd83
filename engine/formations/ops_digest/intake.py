"""Reading the intake folder, where other systems leave their events as JSON lines."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import TextIO

from engine.formations.ops_digest.conditions import todays
from engine.formations.ops_digest.intake_line import parse_line
from engine.formations.ops_digest.payloads import OpsEvent, Unreadable
from stores import limits

LONGEST_LINE = limits.INTAKE_LINE

_MONTH = re.compile(r"\d{4}-\d\d")


class Intake:
    """Holds one line at a time. `unreadable` fills as `events` is consumed."""

    def __init__(self, folder: Path, horizon: datetime) -> None:
        self._folder = folder
        self._horizon = horizon
        self.unreadable: dict[Path, Unreadable] = {}

    def events(self) -> Iterator[OpsEvent]:
        try:
            paths = sorted(filter(self._may_hold_news, self._folder.iterdir()))
        except FileNotFoundError:
            return
        except OSError as error:
            yield _cannot_read(self._folder, error)
            return
        for path in paths:
            try:
                yield from (it for it in self._read(path) if it.occurred_at > self._horizon)
            except OSError as error:
                yield _cannot_read(path, error)

    def _may_hold_news(self, path: Path) -> bool:
        # A day's slack, since the producer's months need not turn when ours do.
        first_month = f"{self._horizon - timedelta(days=1):%Y-%m}"
        too_old = _MONTH.fullmatch(path.stem) and path.stem < first_month
        is_ours = path.suffix.lower() == ".jsonl" and not path.name.startswith(".")
        return is_ours and not too_old and path.is_file()

    def _read(self, path: Path) -> Iterator[OpsEvent]:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            for number, line in enumerate(_lines(file), start=1):
                try:
                    if line is None:
                        raise ValueError("it is over a million characters long")
                    if line:
                        yield parse_line(line)
                except ValueError as error:
                    first = Unreadable(path=path, lines=0, first_line=number, cause=str(error))
                    so_far = self.unreadable.get(path, first)
                    self.unreadable[path] = so_far.but(lines=so_far.lines + 1)


def _lines(file: TextIO) -> Iterator[str | None]:
    """None stands for a line that is too long to hold."""
    while line := file.readline(LONGEST_LINE):
        fits = True
        while len(line) == LONGEST_LINE and not line.endswith("\n"):
            fits, line = False, file.readline(LONGEST_LINE)
        yield line.strip() if fits else None


def _cannot_read(path: Path, error: OSError) -> OpsEvent:
    return todays("intake_unreadable", str(path), f"Cannot read {path}: {error.strerror}")
