"""Seeing, running and setting up a project's gates."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

from engine.change.gate_file import gates_on_disk, trunk_gates
from engine.change.landing import own_commits
from engine.change.landing.trunk import Trunk
from engine.control.owner import require_owner
from engine.control.projects import registry
from engine.control.projects.detection import detect
from engine.control.work.submission import enqueue, origin_of, require_workable
from engine.formations.checks.gate_proposal.formation import (
    GateProposalCompleted,
    GateProposalRequested,
    GatesProposed,
)
from engine.formations.checks.validation.formation import ValidationCompleted, ValidationRequested
from engine.gateways.git import Repository
from stores.disk.files import write_atomically
from stores.errors import InvalidInput, Refused
from stores.settings.gates import GATES_FILE, Gate, Gates
from stores.settings.registry import Project
from stores.store import Store
from stores.work.items import WorkItem

__all__ = [
    "GateListing",
    "GateProposalCompleted",
    "ValidationCompleted",
    "commit_gates",
    "list_gates",
    "locate",
    "propose",
    "validate",
    "write_gates",
]


@dataclass(frozen=True)
class GateListing:
    gates: tuple[Gate, ...]
    caveat: str | None = None


async def locate(store: Store, folder: Path) -> Project:
    """The project registered at a folder, or else a stand-in for it."""
    folder = folder.expanduser().resolve()
    if project := store.registry.read().at(folder):
        return project
    return Project.model_validate(await detect(await Repository.open(store.home, folder)))


async def list_gates(store: Store, where: Project | Path) -> GateListing:
    """A folder's are those of its file. A project's are trunk's, since those are what bind."""
    if isinstance(where, Path):
        if not where.expanduser().is_dir():
            raise InvalidInput(f"{where} is not a directory.")
        return GateListing(gates_on_disk(where.expanduser()))
    repository = await Repository.of(store.home, where)
    trunk = await Trunk.look(repository, where.branch, fetch=False)
    binding, on_disk = (
        await trunk_gates(repository, await trunk.likely_base()),
        gates_on_disk(where.path),
    )
    if on_disk and not binding:
        return GateListing(
            on_disk, f"{GATES_FILE} is not on {where.branch} yet, so no task uses it."
        )
    if on_disk != binding:
        return GateListing(
            binding, f"These are {where.branch}'s. The checkout's {GATES_FILE} differs."
        )
    return GateListing(binding)


async def validate(store: Store, name: str) -> WorkItem:
    await require_owner(store)
    await require_workable(store, registry.get_project(store, name))
    request = ValidationRequested()
    ticket = replace(request.ticket(), origin=origin_of("validate"))
    return await store.db.transaction(lambda tx: enqueue(tx, store, name, request, ticket))


async def propose(store: Store, project: Project, *, overwrite: bool = False) -> WorkItem:
    await require_owner(store)
    if (project.path / GATES_FILE).exists() and not overwrite:
        raise Refused(f"{project.path / GATES_FILE} exists. Edit it, or replace it with --force.")
    registered = project in registry.list_projects(store)
    request = GateProposalRequested(unregistered=None if registered else project)
    ticket = replace(request.ticket(), origin=origin_of("gates --init"))
    return await store.db.transaction(lambda tx: enqueue(tx, store, project.name, request, ticket))


async def try_gates(
    store: Store, project: Project, given: GatesProposed | None, *, confined: bool | None = None
) -> WorkItem:
    """On trunk, in a fresh worktree. If none are given, an agent proposes them."""
    await require_owner(store)
    request = GateProposalRequested(given=given, confined=confined)
    ticket = replace(request.ticket(), origin=origin_of("setup"))
    return await store.db.transaction(lambda tx: enqueue(tx, store, project.name, request, ticket))


def write_gates(project: Project, gates: tuple[Gate, ...]) -> Path:
    content = json.dumps(Gates(gates=gates).to_json(), indent=2, ensure_ascii=False) + "\n"
    write_atomically(project.path / GATES_FILE, content.encode(), mode=0o644)
    return project.path / GATES_FILE


async def commit_gates(store: Store, project: Project) -> None:
    """That file alone, whatever else the owner has staged."""
    repository = await Repository.of(store.home, project)
    if (await repository.checkouts()).get(project.path.resolve()) != project.branch:
        raise Refused(
            f"{project.path} is not on {project.branch}. Commit {GATES_FILE} there yourself."
        )
    before = await repository.branch_tip(project.branch)
    await repository.git.write("add", "--force", "--", GATES_FILE)
    await repository.git.write(
        *("commit", "--quiet", "--only", "--message=Add quality gates", "--", GATES_FILE),
        settings=await repository.identity(),
        hooks=True,
    )
    # So that the next landing may push it, unless a hook added files or commits of the owner's.
    made = await repository.commits(before, f"refs/heads/{project.branch}") if before else []
    if before and made and await repository.changed_paths(before, made[0].commit) == [GATES_FILE]:
        await store.db.transaction(lambda tx: own_commits.remember(tx, made[0].commit))
