"""Proving that trunk already holds what a commit does. Silence from git is never proof."""

from dataclasses import dataclass

from engine.gateways.git.repository import Repository
from stores.text import counted


@dataclass(frozen=True)
class HeldProof:
    holds: bool
    explanation: str
    """The name of the proof, or why each one failed."""


async def prove_held(repository: Repository, trunk: str, commit: str) -> HeldProof:
    if await repository.contains(trunk, commit):
        return HeldProof(True, "ancestry")
    if repository.is_shallow and await _is_cut_short(repository, trunk, commit):
        return HeldProof(False, f"the history is shallow. {repository.how_to_deepen}")
    if await repository.merge_base(trunk, commit) is None:
        return HeldProof(False, "it shares no history with trunk")
    patches = await _why_not_equivalent(repository, trunk, commit)
    if patches is None:
        return HeldProof(True, "patch equivalence")
    content = await _why_not_contained(repository, trunk, commit)
    if content is None:
        return HeldProof(True, "content containment")
    return HeldProof(False, f"{patches}; {content}")


async def _is_cut_short(repository: Repository, one: str, other: str) -> bool:
    """Whether the history of either ends before it meets the other's."""
    return bool(await repository.git.read("rev-list", "--max-parents=0", f"{one}...{other}", "--"))


async def _why_not_equivalent(repository: Repository, trunk: str, commit: str) -> str | None:
    if await repository.commits(trunk, commit, "--merges"):
        return "it has merge commits, which have no patch to compare"
    marks = [line[0] for line in (await repository.git.read("cherry", trunk, commit)).splitlines()]
    if marks and "+" not in marks:
        return None
    return f"trunk lacks {marks.count('+')} of its {counted(len(marks), 'commit')}"


async def _why_not_contained(repository: Repository, trunk: str, commit: str) -> str | None:
    code, merged, _ = await repository.git.ask("merge-tree", "--write-tree", trunk, commit)
    if code == 1:
        return "merging it into trunk conflicts"
    if code:
        return "comparing content needs git 2.38 or later"
    if merged.strip() != await repository.tree_of(trunk):
        return "merging it would still change trunk"
    return None
