"""A loop's evidence: the owner's tree, evidence files, their archive, and the review packet."""

import hashlib
import secrets
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path

from engine.agents.prompt import load_prompt
from engine.change.workspace import SCRATCH
from engine.control.loops.loop import EvidenceFile, Loop
from engine.gateways.git import Repository
from engine.gateways.git.excerpt import excerpt
from engine.gateways.git.status import is_within, snapshot
from stores.errors import InvalidInput
from stores.formats import limits
from stores.home import Home
from stores.text import slug, storable

_PACKET = load_prompt(__file__, "packet.md")
_MOST_CHARACTERS = 400_000


@dataclass(frozen=True)
class Offered:
    evidence: EvidenceFile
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
    evidence = EvidenceFile(
        source=Path(storable(str(source))),
        archive=archive / name,
        sha256=sha256,
        untracked_as=await _untracked_as(repository, source),
    )
    return Offered(evidence, content, datetime.fromtimestamp(source.stat().st_mtime, UTC))


def lost(loop: Loop) -> list[EvidenceFile]:
    def is_intact(evidence: EvidenceFile) -> bool:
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


async def around(home: Home, folder: Path) -> Repository:
    folder = folder.resolve()
    root = next((it for it in (folder, *folder.parents) if (it / ".git").exists()), None)
    if root is None:
        raise InvalidInput(f"{folder} is not in a Git repository, and a loop works in one.")
    return await Repository.open(home, root)


def set_aside(evidence: Iterable[EvidenceFile]) -> set[str]:
    return {SCRATCH, *(it.untracked_as for it in evidence if it.untracked_as)}


async def work_between(
    repository: Repository, old: str, new: str, evidence: Iterable[EvidenceFile]
) -> list[str]:
    """The paths that differ between two snapshots. Writing evidence is not work."""
    if old == new:
        return []
    if not await repository.has_tree(old):
        return ["(git has pruned the earlier snapshot)"]
    aside, changed = set_aside(evidence), await repository.changed_paths(old, new)
    return [path for path in map(storable, changed) if not is_within(path, aside)]


class ReviewPoint(StrEnum):
    FINAL = "final"
    BOUNDARY = "boundary"


async def compose_packet(
    repository: Repository, loop: Loop, stage: ReviewPoint, requirements: Path | None
) -> str:
    """Everything that a loop's reviewer needs, as one Markdown file."""
    if requirements and not requirements.is_file():
        raise InvalidInput(f"There is no requirements file at {requirements}.")
    start, tree = loop.terms.tree, await snapshot(repository)
    reviewed = next((it for it in reversed(loop.history) if it.review), None)

    async def work_since(old: str) -> list[str]:
        return await work_between(repository, old, tree, loop.evidence)

    with tempfile.NamedTemporaryFile() as file:
        aside = set_aside(loop.evidence)
        diff = await excerpt(repository, start, tree, Path(file.name), _MOST_CHARACTERS, aside)
    packet = _PACKET.render(
        loop=loop,
        stage=stage,
        tree=tree,
        requirements=requirements and _beginning(requirements).strip(),
        changed=await work_since(start),
        reviewed=reviewed,
        since_review=await work_since(reviewed.tree) if reviewed else [],
        preflight_stands=loop.preflight and not await work_since(loop.preflight.tree),
        diff=diff.text,
        cut=diff.cut,
        fence=f"=====EVIDENCE-{secrets.token_hex(8)}=====",
    )
    return storable(packet) + "\n"


def _beginning(path: Path) -> str:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(_MOST_CHARACTERS)
