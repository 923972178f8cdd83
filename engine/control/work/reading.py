"""The owner's reading of a change: files ticked off, and what is new since an earlier version."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import NamedTuple

from engine.control.owner import called_by_agent, require_owner
from engine.control.work import queue
from engine.control.work.diffs import ChangedFile, Work, files_in, find_work
from engine.control.work.queue import Detail
from engine.gateways.git import GitError
from engine.gateways.git.carrying import carried_tree
from engine.gateways.git.repository import CONTEXT
from stores.errors import FoundryError, Refused
from stores.store import Store
from stores.work import reading
from stores.work.reading import ReadFile, Version

_WHOLE_FILE = 1 << 28


class Since(StrEnum):
    LAST_LOOK = "last-look"
    LAST_ATTEMPT = "last-attempt"


class Try(NamedTuple):
    """One place in the history of a piece of work."""

    item_id: str
    attempt: int | None = None
    """None is the item as it stands."""


@dataclass(frozen=True)
class Diff:
    path: Path
    files: list[ChangedFile]
    work: Work | None = None
    version: Version | None = None
    """Set if it is the latest of its piece, which is what counts as a look."""
    has_news: bool = False
    """It differs from the version that the owner last saw."""


def tries(detail: Detail) -> list[Try]:
    """Oldest first, through every item of the piece."""
    return [
        Try(episode.item.id, number)
        for episode in detail.history
        for number in (*range(1, len(episode.attempts)), None)
    ]


async def write(
    store: Store,
    detail: Detail,
    target: Path,
    attempt: int | None = None,
    *,
    since: Since | None = None,
    whole_files: bool = False,
) -> Diff:
    """With `since`, what trunk has gained between the two versions is left out."""
    work, context = await find_work(store, detail, attempt), _WHOLE_FILE if whole_files else CONTEXT
    target.write_bytes(b"")
    if work is None:
        return Diff(target, [])
    is_latest = attempt is None and detail.item.id == detail.row.lead.id
    looks = await store.db.read(partial(reading.looks, item_id=detail.item.id))
    if since is None:
        await work.write_diff(target, context)
    elif work.version is None:
        raise Refused(
            f"The work of {detail.item.id} is not in one commit, so it cannot be compared."
        )
    else:
        earlier = await (
            _first_other(looks, work)
            if since is Since.LAST_LOOK
            else _before(store, detail, attempt)
        )
        if earlier is None:
            raise Refused(
                "You have looked at no other version of this work."
                if since is Since.LAST_LOOK
                else "No earlier attempt left any work."
            )
        old = await carried_tree(work.repository, earlier.base, earlier.tip, onto=work.base)
        await work.repository.write_diff(old, work.version.tip, target, context=context)
    files = await asyncio.to_thread(files_in, target)
    if not is_latest:
        return Diff(target, files, work)
    has_news = await _first_other(looks[:1], work) is not None
    return Diff(target, files, work, work.version, has_news)


async def note_look(store: Store, item_id: str, version: Version | None) -> None:
    """Reading must work even where nothing can be written."""
    with suppress(FoundryError):
        if version and version.tip != version.base and not await called_by_agent(store):
            await store.db.transaction(lambda tx: reading.note_look(tx, item_id, version))


async def read_files(store: Store, item_id: str) -> frozenset[ReadFile]:
    return await store.db.read(partial(reading.read_files, item_id=item_id))


async def tick(store: Store, item_id: str, file: ChangedFile, *, read: bool) -> None:
    await require_owner(store)
    change = reading.tick if read else reading.untick
    await store.db.transaction(lambda tx: change(tx, item_id, file.as_read))


async def _first_other(looks: Iterable[Version], work: Work) -> Version | None:
    """A rebase alone makes no other version."""
    repository, now = work.repository, work.version
    for seen in looks:
        if now is None or seen == now:
            continue
        with suppress(GitError):  # Git has since pruned it.
            carried = await carried_tree(repository, seen.base, seen.tip, onto=now.base)
            if carried != await repository.tree_of(now.tip):
                return seen
    return None


async def _before(store: Store, detail: Detail, attempt: int | None) -> Version | None:
    every, here = tries(detail), Try(detail.item.id, attempt)
    for earlier in reversed(every[: every.index(here if here in every else Try(here.item_id))]):
        with suppress(Refused):  # Nothing was kept of that one.
            found = await queue.detail(store, earlier.item_id)
            work = await find_work(store, found, earlier.attempt)
            if work and work.tip != work.base and work.version:
                return work.version
    return None
