"""Taking one project's inventory. It reads and fetches, and removes nothing."""

from collections.abc import AsyncIterator
from enum import StrEnum
from functools import partial
from pathlib import Path

from engine.change.landing.supersession import SupersessionCheck, examine, with_earlier_tries
from engine.change.landing.trunk import Trunk
from engine.change.workspace import BRANCH_PREFIX, install_folder, live_worktrees, worktrees_of
from engine.change.worktree import hand_edits
from engine.change.worktree.cleanup import claimants
from engine.change.worktree.replay import find_preserved
from engine.core import StepContext
from engine.gateways.git import Repository, origin
from engine.gateways.git.status import differences
from stores.errors import FoundryError
from stores.events import Payload
from stores.record import Record
from stores.settings.registry import Project
from stores.text import counted, one_line
from stores.work import items
from stores.work.items import ItemFilter, Section, State, WorkItem


class Category(StrEnum):
    ORPHAN_WORKTREE = "orphan_worktree"
    ORPHAN_BRANCH = "orphan_branch"
    BROKEN_ITEM = "broken_item"
    UNRESOLVED = "unresolved"
    INFORMATIONAL = "informational"


class Discrepancy(Record):
    category: Category
    project: str
    identity: str
    detail: str


class WorkReconcileStarted(Payload):
    EVENT = "work_reconcile_started"


class WorkReconcileCompleted(Payload):
    EVENT = "work_reconcile_completed"

    success: bool
    findings: tuple[Discrepancy, ...]
    settled_ids: tuple[str, ...]
    orphan_worktrees: int
    orphan_branches: int
    broken_items: int
    unresolved: int
    errors: tuple[str, ...]
    markdown: str
    digest_path: Path | None = None


Note = tuple[Category, object, str]


class Inspection(Record):
    findings: tuple[Discrepancy, ...] = ()
    superseded: tuple[SupersessionCheck, ...] = ()
    errors: tuple[str, ...] = ()


async def inspect(step: StepContext, project: Project) -> Inspection:
    try:
        return await _inspect(step, project)
    except (FoundryError, OSError) as error:
        return Inspection(errors=(one_line(f"{project.name}: {error}"),))


async def _inspect(step: StepContext, project: Project) -> Inspection:
    repository = await Repository.of(step.home, project)
    trunk = await Trunk.look(repository, project.branch, fetch=True)
    remote, published, errors = repository.remote, {}, []
    if trunk.unreachable is not None:
        errors.append(one_line(f"{project.name}: {remote} is unreachable: {trunk.unreachable}"))
    elif trunk.has_origin:
        await origin.fetch_from(repository, remote, origin.refspec(repository, f"{BRANCH_PREFIX}*"))
        published = await origin.branches(repository, f"{BRANCH_PREFIX}*")
    only = ItemFilter(project=project.name)
    open_items = await step.read(partial(items.in_section, section=Section.OPEN, only=only))
    notes, superseded = [], []
    for item in open_items:
        note, examined = await _open_item(trunk, item)
        notes += [note] if note else []
        superseded += [examined] if examined and examined.trunk_commit else []
    superseded = await step.read(partial(with_earlier_tries, examined=superseded))
    followed_up = {one.item_id for one in superseded if one.via}
    notes = [note for note in notes if note[1] not in followed_up]
    notes += [note async for note in _worktrees(step, project, repository, open_items)]
    notes += [note async for note in _branches(step, trunk, published)]
    if trunk.local and trunk.remote and trunk.local != trunk.remote:
        detail = f"at {trunk.local} here and {trunk.remote} on {remote}"
        notes.append((Category.INFORMATIONAL, trunk.branch, detail))
    if dirty := await differences(repository.git, "normal"):
        detail = f"the checkout has {counted(len(dirty), 'uncommitted change')}"
        notes.append((Category.INFORMATIONAL, project.path, detail))
    findings = tuple(
        Discrepancy(
            category=category,
            project=project.name,
            identity=one_line(str(what)),
            detail=one_line(detail),
        )
        for category, what, detail in notes
    )
    return Inspection(findings=findings, superseded=tuple(superseded), errors=tuple(errors))


async def _open_item(trunk: Trunk, item: WorkItem) -> tuple[Note | None, SupersessionCheck | None]:
    outcome = item.outcome
    if outcome.worktree and not outcome.worktree_removed and not Path(outcome.worktree).exists():
        return (Category.BROKEN_ITEM, item.id, f"its worktree {outcome.worktree} is gone"), None
    if outcome.preservation_ref is None:
        broken = item.state is State.PRESERVED and outcome.verdict is None
        return (
            Category.BROKEN_ITEM,
            item.id,
            "it is preserved on no ref",
        ) if broken else None, None
    if await find_preserved(trunk.repository, outcome.preservation_ref, fetch=False) is None:
        return (Category.BROKEN_ITEM, item.id, f"{outcome.preservation_ref} is gone"), None
    examined = await examine(trunk, item)
    category = Category.INFORMATIONAL if examined.trunk_commit else Category.UNRESOLVED
    return (category, item.id, examined.explanation), examined


async def _worktrees(
    step: StepContext, project: Project, repository: Repository, open_items: list[WorkItem]
) -> AsyncIterator[Note]:
    # Listed before the ledger is read, so that a run starting meanwhile cannot look orphaned.
    registered = dict(list((await repository.checkouts()).items())[1:])
    on_disk = set(worktrees_of(step.home, project).glob("*"))
    owned = await step.read(live_worktrees)
    owned |= {Path(item.outcome.worktree) for item in open_items if item.outcome.worktree}
    owned |= {path for item in open_items for path in hand_edits.folders(step.home, item.id)}
    owned.add(install_folder(step.home, project))
    for path in sorted((registered.keys() | on_disk) - owned):
        if not path.is_relative_to(step.home.worktrees.resolve()):
            yield Category.INFORMATIONAL, path, "a worktree that is not Foundry's"
        elif path.exists() or path in await repository.checkouts():
            yield (
                Category.ORPHAN_WORKTREE,
                path,
                f"branch {registered.get(path) or 'none'};"
                f" {'registered' if path in registered else 'not registered'} with git;"
                f" directory {'present' if path.exists() else 'missing'}",
            )


async def _branches(
    step: StepContext, trunk: Trunk, published: dict[str, str]
) -> AsyncIterator[Note]:
    local = await trunk.repository.refs(f"refs/heads/{BRANCH_PREFIX}")
    tips = [("refs/heads/", BRANCH_PREFIX + name, tip) for name, tip in local.items()]
    tracking = origin.tracking_ref(trunk.repository, "")
    tips += [(tracking, name, tip) for name, tip in published.items()]
    for namespace, branch, tip in tips:
        unclaimed = not await step.read(partial(claimants, branch=branch))
        if unclaimed and await trunk.repository.resolve(namespace + branch):
            _, explanation = await trunk.prove_holds(tip)
            yield Category.ORPHAN_BRANCH, namespace + branch, f"at {tip}; {explanation}"
