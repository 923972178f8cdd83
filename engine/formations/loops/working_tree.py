"""The owner's working tree, as a loop sees it."""

from collections.abc import Iterable
from pathlib import Path

from engine.formations.loops.payloads import Evidence
from engine.gateways.git import Repository
from engine.gateways.git.status import is_within
from engine.landing.workspace import SCRATCH
from stores.errors import InvalidInput
from stores.home import Home
from stores.text import storable


async def around(home: Home, folder: Path) -> Repository:
    folder = folder.resolve()
    root = next((it for it in (folder, *folder.parents) if (it / ".git").exists()), None)
    if root is None:
        raise InvalidInput(f"{folder} is not in a Git repository, and a loop works in one.")
    return await Repository.open(home, root)


def set_aside(evidence: Iterable[Evidence]) -> set[str]:
    return {SCRATCH, *(it.untracked_as for it in evidence if it.untracked_as)}


async def work_between(
    repository: Repository, old: str, new: str, evidence: Iterable[Evidence]
) -> list[str]:
    """The paths that differ between two snapshots. Writing evidence is not work."""
    if old == new:
        return []
    if not await repository.has_tree(old):
        return ["(git has pruned the earlier snapshot)"]
    aside, changed = set_aside(evidence), await repository.changed_paths(old, new)
    return [path for path in map(storable, changed) if not is_within(path, aside)]
