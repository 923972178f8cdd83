"""Noticing that a landing has been pushed since: by hand, or along with a later one.

Listings call this, so it runs git only when the remote-tracking ref has been written, and keeps
what it finds in the ledger.
"""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from stores import marks
from stores.database import Tx
from stores.errors import FoundryError
from stores.settings.registry import Project
from stores.store import Store
from stores.text import digest
from stores.work import items
from stores.work.items import ItemFilter, Section, WorkItem
from stores.work.runs import TRAILER

_NOTE = re.compile(r"; not pushed: [^;]*")
_TRAILERS = re.compile(rf"^{TRAILER}: (\S+)$", re.MULTILINE)
_AT_ONCE = 1000


async def notice(store: Store, shown: Iterable[WorkItem]) -> bool:
    """Returns whether any item changed, so that the caller reads again."""
    earliest: dict[str, float] = {}
    for item in filter(_is_unpushed, shown):
        began = (item.started_at or item.submitted_at).timestamp()
        earliest[item.project] = min(began, earliest.get(item.project, began))
    changed = False
    for name, began in earliest.items():
        with suppress(FoundryError, OSError):  # The ledger is readable without the repository.
            changed |= await _notice_in(store, store.registry.current().get(name), began)
    return changed


def _is_unpushed(item: WorkItem) -> bool:
    return item.outcome.pushed is False and not item.outcome.superseded and not item.state.is_live


async def _notice_in(store: Store, project: Project, since: float) -> bool:
    from engine.gateways.git.config import written_at  # Most listings never get this far.

    written = written_at(project.path, f"refs/remotes/{project.remote_name}/{project.branch}")
    if written < since - 2:  # Some file systems round to two seconds.
        return False
    mark = f"pushes_noticed:{project.name}"

    def read(tx: Tx) -> tuple[int, list[WorkItem]]:
        newest = items.in_section(tx, Section.SETTLED, ItemFilter(project=project.name), 1)
        facts = (written, project.remote_name, project.branch, [item.id for item in newest])
        state = int(digest(repr(facts))[:12], 16)
        if marks.get(tx, mark) == state:
            return state, []
        return state, [*filter(_is_unpushed, items.with_landings(tx, project.name, pushed=False))]

    state, waiting = await store.db.read(read)
    if not waiting:
        return False
    pushed = []
    for start in range(0, len(waiting), _AT_ONCE):
        pushed += await _on_remote(store, project, waiting[start : start + _AT_ONCE])
    await store.db.transaction(partial(_record, pushed=pushed, mark=mark, state=state))
    return bool(pushed)


async def _on_remote(store: Store, project: Project, waiting: list[WorkItem]) -> list[WorkItem]:
    from engine.gateways.git import Repository, origin

    repository = await Repository.of(store.home, project)
    if (tip := await origin.last_seen(repository, project.branch)) is None:
        return []
    walk = partial(repository.git.read, "rev-list", "--ignore-missing")
    commits = [item.outcome.landed_commit or "" for item in waiting]
    known = (await walk("--no-walk", *commits, "--")).split()
    absent = set((await walk(*known, f"^{tip}", "--")).split()) if known else set()
    held = set(known) - absent
    # `git pull --rebase` gives a commit another id, and leaves its trailer.
    copies: Counter[str] = Counter()
    if oldest := next((each for each in reversed(known) if each in absent), None):
        copies.update(_TRAILERS.findall(await walk("--format=%B", tip, f"^{oldest}", "--")))
    return [
        item
        for item in waiting
        if item.outcome.landed_commit in held
        or copies[item.outcome.landed_by or item.id] >= len(item.outcome.landings)
    ]


def _record(tx: Tx, pushed: list[WorkItem], mark: str, state: int) -> None:
    marks.put(tx, mark, state)
    for seen in pushed:
        item = items.get(tx, seen.id)
        if item.outcome.landed_commit == seen.outcome.landed_commit:
            reason = _NOTE.sub("; pushed later", item.reason)
            items.save(tx, item.but(disposition=item.outcome.but(pushed=True), reason=reason))
