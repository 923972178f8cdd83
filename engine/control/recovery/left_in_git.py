"""What a repository shows of items that a copy of the database has as unsettled."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from engine.change.guards.bypass import has_bypassed
from engine.change.landing.trunk import Trunk
from engine.change.workspace import BRANCH_PREFIX, worktrees_of
from engine.change.worktree import pool, unpreserved
from engine.change.worktree.committing import commit_message
from engine.change.worktree.saving import archive_for
from engine.gateways.git import Repository, Worktree
from stores import events
from stores.database import Database
from stores.errors import FoundryError
from stores.home import Home
from stores.settings.registry import Project
from stores.store import Store
from stores.work import items, runs
from stores.work.items import SYSTEM, Section, State, WorkItem
from stores.work.runs import TRAILER, Run

_TRAILERS = re.compile(rf"^{TRAILER}: (\S+)$", re.MULTILINE)
_CLOCK_MARGIN = timedelta(days=1)


@dataclass(frozen=True)
class Left:
    """With none of these, it began and left nothing."""

    landed_commit: str | None = None
    pushed: bool | None = None
    superseded: bool = False
    branch: str | None = None
    doubt: str | None = None
    """Why nobody can say what became of it."""


@dataclass(frozen=True)
class _Landing:
    commit: str
    item_id: str
    subject: str


async def look_for(
    db: Database, home: Home, settings: Store, unsettled: Sequence[WorkItem], spare: Collection[str]
) -> dict[str, Left]:
    """By item, for those that left a sign. The worktrees of all but `spare` are put on branches."""
    by_target: dict[tuple[str, str | None], list[WorkItem]] = {}
    for item in (it for it in unsettled if it.project != SYSTEM):
        root = await db.read(partial(events.find, id_=item.root_event_id))
        onto = root.payload.get("onto") if root else None
        by_target.setdefault((item.project, onto), []).append(item)
    found: dict[str, Left] = {}
    for (name, onto), group in by_target.items():
        try:
            target = await _Target.open(db, home, settings.registry.read().get(name), onto, group)
            for item in group:
                if left := await target.sign_of(item, is_adoptable=item.id in spare):
                    found[item.id] = left
        except (FoundryError, OSError) as error:
            doubt = Left(doubt=f"the restore could not tell whether it has run: {error}")
            unsure = (it for it in group if it.state.is_live and it.id not in spare)
            found = {item.id: doubt for item in unsure} | found
    return found


@dataclass(frozen=True)
class _Target:
    """A project's trunk, or the branch that stands in for it."""

    db: Database
    home: Home
    project: Project
    trunk: Trunk
    landings: list[_Landing]
    """Newest first, so that a merge comes before what it merged."""
    branches: dict[str, str]

    @classmethod
    async def open(
        cls, db: Database, home: Home, project: Project, onto: str | None, group: list[WorkItem]
    ) -> "_Target":
        repository = await Repository.of(home, project)
        if onto:
            trunk = await Trunk.kept_local(repository, onto)
        else:
            trunk = await Trunk.of(repository, project, fetch=True)
        since = min(item.submitted_at for item in group) - _CLOCK_MARGIN
        branches = {
            BRANCH_PREFIX + name: tip
            for place in (f"refs/remotes/{repository.remote}/", "refs/", "refs/heads/")
            for name, tip in (await repository.refs(place + BRANCH_PREFIX)).items()
        }
        return cls(db, home, project, trunk, await _landings_on(trunk, since.isoformat()), branches)

    async def sign_of(self, item: WorkItem, *, is_adoptable: bool) -> Left | None:
        if item.state.section is Section.OPEN and not item.stranded:
            return await self._landed_by_another(item)
        if is_adoptable and (item.outcome.pull_request or not item.parked):
            return None  # Its own step looks before it acts.
        for landing in self.landings:
            if landing.item_id == item.id and landing.commit not in item.outcome.landings:
                return Left(landing.commit, await self.trunk.holds_on_origin(landing.commit))
        if is_adoptable:
            return None
        named = re.compile(rf"-{re.escape(item.id[3:11])}(-after-\d+)?$")
        branch = max(filter(named.search, self.branches), key=len, default=None)
        if branch:
            return await self._work_on(branch, item)
        return None if item.state is State.RUNNING else await self._lookalike(item)

    async def _landed_by_another(self, item: WorkItem) -> Left | None:
        """As by `queue land`, which removes the branch, and whose trailer is its own."""
        ref, run = item.outcome.preservation_ref, await self._run_of(item)
        if not ref or has_bypassed(item) or await self.trunk.repository.branch_tip(ref):
            return None
        work = self.branches.get(ref) or (run and run.has_work and run.commit)
        if not (work and await self.trunk.repository.resolve(work)):
            return None
        commit, _ = await self.trunk.prove_holds(work)
        return Left(commit, superseded=True) if commit else None

    async def _work_on(self, branch: str, item: WorkItem) -> Left:
        tip = await self._save_worktree(branch, item) or self.branches[branch]
        if await self.trunk.holds_locally(tip) or await self.trunk.holds_on_origin(tip):
            return Left()
        commit, _ = await self.trunk.prove_holds(tip)
        return Left(commit, superseded=True) if commit else Left(branch=branch)

    async def _save_worktree(self, branch: str, item: WorkItem) -> str | None:
        """Returns the commit that holds its files, if it has a worktree in this home."""
        repository, folder = self.trunk.repository, worktrees_of(self.home, self.project)
        slot = pool.held(folder, item.id)
        path, tip = slot.path if slot else folder / item.id, self.branches[branch]
        if not path.is_dir():
            return None
        base = await repository.merge_base(await self.trunk.likely_base(), tip) or tip
        copied = (it for glob in self.project.copy_globs for it in path.glob(glob))
        known = await self._run_of(item)
        provided = {
            *(str(it.relative_to(path)) for it in copied),
            *(known.provided if known else ()),
        }
        run = Run(
            item_id=item.id,
            project=self.project,
            base=base,
            branch=branch,
            worktree=path,
            provided=tuple(provided),
        )
        evidence = archive_for(self.home, item)
        run = await unpreserved.preserve(repository, run, item.objective, evidence)
        if not run.unsaved:
            await Worktree(repository, path).remove()
        return run.commit if run.has_work else None

    async def _lookalike(self, item: WorkItem) -> Left | None:
        """A follow-up that the copy does not know may have landed it, and removed its branch."""
        subject = commit_message(item.objective, item.id).partition("\n")[0]
        for landing in (it for it in self.landings if it.subject == subject):
            if not await self.db.read(partial(items.find, id_=landing.item_id)):
                seen = f"{landing.commit[:12]} has its subject, and landed since the restored copy"
                return None if item.stranded else Left(doubt=f"{seen}; release it if it is wanted")
        return None

    async def _run_of(self, item: WorkItem) -> Run | None:
        return await self.db.read(partial(runs.find, item_id=item.id))


async def _landings_on(trunk: Trunk, since: str) -> list[_Landing]:
    if not (tips := list(filter(None, [trunk.local, trunk.remote]))):
        return []
    wanted = ("--topo-order", f"--since={since}", f"--grep=^{TRAILER}: ", "--format=%x00%H%n%B")
    listing = await trunk.repository.git.read("rev-list", *wanted, *tips, "--")
    commits = (entry.split("\n", 2) for entry in listing.split("\0")[1:])
    return [
        _Landing(commit, item_id, subject)
        for commit, subject, *body in commits
        for item_id in _TRAILERS.findall("".join(body))
    ]
