"""Telling the commits that Foundry put on trunk from the owner's, which it never publishes.

It goes by the ids on record. A trailer proves nothing, since it survives the owner's amendment.
"""

from engine.change.landing.trunk import Trunk
from engine.gateways.git import addresses
from stores import marks, times
from stores.database import Tx
from stores.store import Store
from stores.work import items

_MARK = "own_commit:"


def remember(tx: Tx, commit: str) -> None:
    """For a commit that no work item landed."""
    marks.put(tx, _MARK + commit, times.now().timestamp())


async def may_publish(store: Store, project: str, trunk: Trunk, commit: str) -> bool:
    """Whether pushing `commit` would publish nothing of the owner's."""
    if await trunk.holds_on_origin(commit):
        return True
    return trunk.remote is not None and not await owners_unpushed(store, project, trunk, commit)


async def owners_unpushed(store: Store, project: str, trunk: Trunk, commit: str) -> set[str]:
    """Those in the history of `commit`. The remote must have a trunk to compare with."""
    repository = trunk.repository
    ahead = {each.commit for each in await repository.commits(trunk.remote or commit, commit)}

    def unaccounted(tx: Tx, commits: set[str], pushed: bool) -> set[str]:
        outcomes = (item.outcome for item in items.with_landings(tx, project, pushed=pushed))
        landed = {each for it in outcomes if not it.superseded for each in it.landings}
        return {each for each in commits - landed if marks.get(tx, _MARK + each) is None}

    theirs = await store.db.read(lambda tx: unaccounted(tx, ahead, pushed=False))
    # What was pushed and is not there was taken off on purpose, unless pushes go somewhere else.
    if theirs and await addresses.for_fetching(repository) not in (
        await addresses.for_pushing(repository)
    ):
        return await store.db.read(lambda tx: unaccounted(tx, theirs, pushed=True))
    return theirs
