"""A conflict that an agent is to resolve: putting its markers in place, and never keeping them."""

from collections import Counter
from itertools import pairwise

from engine.change.workspace import Workspace
from engine.gateways.git import Conflict, Repository
from engine.gateways.git.status import in_batches
from stores.text import storable
from stores.work.runs import OpenConflict

_MARKER = "^(<{7,}|>{7,}) "
_MOST_ARRIVALS = 30


async def describe(
    repository: Repository, conflict: Conflict, *, work: str, base: str, onto: str, blocked: str
) -> OpenConflict | None:
    """`work` sits on `base`, and did not apply to `onto`. None if no commit can show that."""
    if conflict.tree is None:
        return None
    paths = (f":(literal){path}" for path in in_batches(conflict.paths)[0])
    clashing = await repository.git.read("rev-list", f"{base}..{onto}", "--", *paths)
    arrivals = [
        f"{it.commit[:12]} {it.subject}" + " (changed a conflicted file)" * (it.commit in clashing)
        for it in sorted(await repository.commits(base, onto), key=lambda it: it.commit in clashing)
    ]
    return OpenConflict(
        paths=tuple(map(storable, conflict.paths)),
        said=conflict.said,
        arrivals=tuple(arrivals[-_MOST_ARRIVALS:]),
        blocked=blocked,
        base=base,
        work=work,
        onto=onto,
        marked=await repository.record_commit(
            conflict.tree, onto, await repository.message_of(work)
        ),
    )


async def open_conflict(space: Workspace, conflict: OpenConflict) -> Workspace:
    """The run moves to the newer trunk. Its branch keeps the work as it was."""

    async def show_markers() -> bool:
        await space.restore(conflict.marked)
        await space.repository.set_branch(space.run.branch, conflict.work)
        return True

    await space.step.journal.once("markers", bool, show_markers)
    return space.but(base=conflict.onto, start=conflict.marked, commit=None, conflict=conflict)


async def unresolved(repository: Repository, conflict: OpenConflict, commit: str) -> list[str]:
    """The files with more markers than either side had, wherever the agent has moved them."""
    paths = await repository.changed_paths(conflict.onto, commit)
    found = await _markers(repository, commit, paths)
    for side in (conflict.onto, conflict.work):
        found -= await _markers(repository, side, list(found))
    return sorted(map(storable, found))


async def _markers(repository: Repository, commit: str, paths: list[str]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for batch in in_batches(paths):
        listing = await repository.git.read_or_none(
            *("grep", "--no-color", "--text", "-zcE", _MARKER, commit, "--"),
            *(f":(literal){path}" for path in batch),
        )
        # Each is `commit:path`, a NUL and its count. A path may hold a line break.
        for before, after in pairwise((listing or "").split("\0")):
            counts[before.partition(f"{commit}:")[2]] = int(after.partition("\n")[0])
    return counts
