"""The summaries and digests that scheduled work has written."""

import asyncio
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path

from stores.home import Home
from stores.store import Store

_LONGEST = 300_000
_DATED = "????-??-??*.md"


@dataclass(frozen=True)
class Report:
    kind: str
    day: date
    path: Path
    written_at: datetime

    @property
    def title(self) -> str:
        """With whatever its file name adds, since a day can have several."""
        rest = self.path.stem.removeprefix("summary").removeprefix(str(self.day)).strip("-_. ")
        rest = re.sub(r"^(\d\d)(\d\d)\d\d$", r"\1:\2", rest)  # When an earlier one was written.
        return f"{self.kind} {rest}".strip()


@dataclass(frozen=True)
class Reports:
    newest: list[Report]
    total: int


async def list_reports(store: Store, limit: int) -> Reports:
    return await asyncio.to_thread(_newest, store.home, limit)


async def text_of(report: Report) -> str:
    """Markdown, as written. Whoever shows it must make it harmless."""
    return await asyncio.to_thread(_read, report.path)


def _newest(home: Home, limit: int) -> Reports:
    """Only the days in view are looked at, since years of them pile up."""
    named = sorted(_named(home), reverse=True)
    found: list[Report] = []
    for day, kind, path in named:
        if len(found) >= limit and day != found[-1].day:
            break
        with suppress(OSError):
            found.append(Report(kind, day, path, datetime.fromtimestamp(path.stat().st_mtime, UTC)))
    return Reports(sorted(found, key=lambda it: (it.day, it.written_at), reverse=True), len(named))


def _named(home: Home) -> list[tuple[date, str, Path]]:
    places = {
        "Nightly summary": (home.audits / "runs", "*/summary*.md"),
        "Commit digest": (home.digests, _DATED),
        "Ops digest": (home.ops_digests, _DATED),
        "Failure triage": (home.triage, _DATED),
        "Supply chain": (home.supply_chain, _DATED),
        "Reconciliation": (home.reconcile, _DATED),
    }
    named = []
    for kind, (folder, pattern) in places.items():
        for path in folder.glob(pattern):
            dated = path if pattern == _DATED else path.parent
            with suppress(ValueError):  # Something else that the owner keeps there.
                named.append((date.fromisoformat(dated.name[:10]), kind, path))
    return named


def _read(path: Path) -> str:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        text = file.read(_LONGEST)
        return text + "\n\n… The file goes on." * bool(file.read(1))
