"""Evidence files, and their archive in the home."""

import hashlib
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from engine.formations.loops.loop import Loop
from engine.formations.loops.payloads import Evidence
from engine.gateways.git import Repository
from stores import limits
from stores.errors import InvalidInput
from stores.home import Home
from stores.text import slug, storable


@dataclass(frozen=True)
class Offered:
    evidence: Evidence
    content: bytes
    """Read once, so that what is hashed is what is archived."""
    written_at: datetime


def archive_of(home: Home, loop: Loop) -> Path:
    return home.evidence / "loops" / loop.id


async def offer(repository: Repository, path: Path | None, archive: Path) -> Offered:
    if path is None:
        raise InvalidInput("Evidence is needed. Name a file that you have just written, with -e.")
    source = path.expanduser().resolve()
    if not source.is_file():
        raise InvalidInput(f"There is no evidence file at {source}.")
    content = limits.read(source, limits.EVIDENCE)
    if not content.decode("utf-8-sig", errors="replace").strip():
        raise InvalidInput(f"{source} is empty, so it is no evidence.")
    sha256 = hashlib.sha256(content).hexdigest()
    name = f"{sha256[:12]}-{slug(source.stem, 'evidence')}.{slug(source.suffix, 'txt', 8)}"
    evidence = Evidence(
        source=Path(storable(str(source))),
        archive=archive / name,
        sha256=sha256,
        untracked_as=await _untracked_as(repository, source),
    )
    return Offered(evidence, content, datetime.fromtimestamp(source.stat().st_mtime, UTC))


def lost(loop: Loop) -> list[Evidence]:
    def is_intact(evidence: Evidence) -> bool:
        kept = evidence.archive
        return kept.is_file() and hashlib.sha256(kept.read_bytes()).hexdigest() == evidence.sha256

    return [evidence for evidence in loop.evidence if not is_intact(evidence)]


async def _untracked_as(repository: Repository, source: Path) -> str | None:
    """A tracked file stays part of the work, or naming it as evidence would hide an edit to it."""
    if not source.is_relative_to(repository.checkout):
        return None
    inside = str(source.relative_to(repository.checkout))
    tracked = await repository.git.read("ls-files", "--", f":(literal){inside}")
    return None if tracked else storable(inside)
