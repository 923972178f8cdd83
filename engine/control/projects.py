"""Keeping the registry."""

import asyncio
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from engine.control.detection import detect, detect_remote, find_repositories
from engine.control.owner import require_owner
from engine.control.project_fields import ProjectFields as ProjectFields
from engine.control.project_fields import absolute, applied
from engine.gateways.git import Repository, origin
from engine.landing.trunk import Trunk
from stores import items
from stores.errors import FoundryError, InvalidInput, Refused
from stores.items import ItemFilter
from stores.record import Json
from stores.settings.registry import DEFAULT_REMOTE, Landing, Project, Registry
from stores.store import Store
from stores.text import counted
from stores.work_item import Section


@dataclass(frozen=True)
class Scan:
    added: list[Project]
    passed_over: dict[Path, str]


def list_projects(store: Store) -> tuple[Project, ...]:
    return store.registry.read().projects


def get_project(store: Store, name: str) -> Project:
    return store.registry.read().get(name)


async def init_registry(store: Store) -> bool:
    """Returns False, and changes nothing, if there is a registry already."""
    await require_owner(store)
    if store.registry.path.exists():
        return False
    await store.registry.update(lambda registry: registry)
    return True


async def add_project(store: Store, fields: ProjectFields) -> Project:
    await require_owner(store)
    if fields.path is None:
        raise InvalidInput("A project needs a path.")
    remote = (fields.remote or "").strip() or DEFAULT_REMOTE
    repository = await Repository.open(store.home, absolute(fields.path), remote)
    project = await _checked(store, await detect(repository), fields)

    def add(registry: Registry) -> Registry:
        if taken := registry.find(project.name):
            same = taken.path == project.path
            advice = "Change it with `foundry registry edit`." if same else "Choose another --name."
            raise Refused(f"'{project.name}' is already registered, at {taken.path}. {advice}")
        return registry.but(projects=(*registry.projects, project))

    await store.registry.update(add)
    return project


async def remote_of(store: Store, path: Path) -> str | None:
    """The remote to recommend for a checkout."""
    return await detect_remote(await Repository.open(store.home, absolute(path), DEFAULT_REMOTE))


async def scan(store: Store, folder: Path, fields: ProjectFields) -> Scan:
    """Register every repository below a folder that is not registered yet."""
    await require_owner(store)
    known = {project.path.resolve(): project.name for project in list_projects(store)}
    result = Scan([], {})
    for path in await asyncio.to_thread(find_repositories, absolute(folder)):
        try:
            if path in known:
                raise Refused(f"already registered as '{known[path]}'")
            result.added.append(await add_project(store, fields.but(path=path)))
        except FoundryError as error:
            result.passed_over[path] = str(error)
    return result


async def edit_project(store: Store, name: str, fields: ProjectFields) -> Project:
    await require_owner(store)
    before = get_project(store, name)
    after = await _checked(store, before.to_json(), fields)
    if fields.repo is None and after.remote_name != before.remote_name:
        repository = await Repository.of(store.home, after)
        # One that was detected follows the remote. One that the owner chose stays.
        if before.repo in ("", await origin.slug(repository.following(before.remote_name))):
            fields = fields.but(repo=await origin.slug(repository))

    def edit(registry: Registry) -> Registry:
        edited = applied(registry.get(name).to_json(), fields)
        return registry.but(
            projects=tuple(edited if p.name == name else p for p in registry.projects)
        )

    return (await store.registry.update(edit)).get(name)


async def remove_project(store: Store, name: str) -> None:
    """The repository and the project's history are left as they are."""
    await require_owner(store)
    get_project(store, name)
    only = ItemFilter(project=name)
    live = await store.db.read(
        lambda tx: items.count(tx, Section.RUNNING, only) + items.count(tx, Section.QUEUED, only)
    )
    if live:
        raise Refused(
            f"'{name}' has {counted(live, 'item')} running or queued. Stop or cancel first."
        )
    await store.registry.update(
        lambda registry: registry.but(
            projects=tuple(p for p in registry.projects if p.name != name)
        )
    )


def unattended(project: Project) -> list[str]:
    """What Foundry will do to this project with nobody watching."""
    actions, branch = project.actions, project.branch
    lands = {
        Landing.AUTO: f"Tasks that pass the gates and the review land on {branch} without asking.",
        Landing.ASK: "Tasks are gated and reviewed, then wait for you to land them.",
        Landing.PR: "Tasks are gated and reviewed, then pushed and opened as pull requests.",
    }
    nightly = " and ".join(it for it in actions.enabled if it in ("iterate", "maintain"))
    said = [
        lands[project.landing],
        project.remote and f"Trunk follows the remote {project.remote}.",
        actions.push and f"Landings and preserved branches are pushed to {project.remote_name}.",
        not project.publishes and "Nothing is pushed.",
        project.setup_command and f"Each new worktree first runs: {project.setup_command}",
        f"Each night an agent will {nightly} it, if an engine is running."
        if nightly and not project.skip
        else "No agent works on it at night.",
        actions.release and "A fix for a vulnerability may be released.",
    ]
    return [line for line in said if isinstance(line, str) and line]


async def _checked(store: Store, entry: Json, fields: ProjectFields) -> Project:
    project = applied(entry, fields)
    if fields.path or fields.branch or fields.remote:
        repository = await Repository.of(store.home, project)
        trunk = await Trunk.of(repository, project, fetch=False)
        if fields.remote and trunk.misnamed:
            known = f"It has: {', '.join(trunk.remotes)}." if trunk.remotes else "It has none."
            raise InvalidInput(f"{project.path} has no remote named '{project.remote}'. {known}")
        await trunk.likely_base()
    if fields.agent:
        _refuse_misspelt_provider(store, project)
    return project


def _refuse_misspelt_provider(store: Store, project: Project) -> None:
    """Any other name is taken for a Claude agent file, which would hide the slip."""
    names = store.agents.read().names()
    folders = (Path.home(), project.path)
    is_file = any(
        (folder / ".claude/agents" / f"{project.agent}.md").exists() for folder in folders
    )
    if not is_file and project.agent.lower() not in names:
        for meant in get_close_matches(project.agent.lower(), names, n=1, cutoff=0.8):
            raise InvalidInput(f"Unknown provider '{project.agent}'. Did you mean '{meant}'?")
