"""Keeping the registry: adding, changing, trusting and removing projects."""

import asyncio
import os
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from engine.change.landing.trunk import Trunk
from engine.change.worktree.pool_limits import trim_pool
from engine.control.owner import require_owner
from engine.control.projects.detection import (
    checkout_holding,
    detect,
    detect_remote,
    find_repositories,
)
from engine.control.projects.forge_detection import forge_of_remote, implied_forge, mistaken_forge
from engine.gateways.checks import Check
from engine.gateways.git import Repository, origin, watch
from stores.errors import FoundryError, InvalidInput, NameTaken, Refused, SettingsError
from stores.record import Json, Record
from stores.settings.document import validate
from stores.settings.registry import DEFAULT_REMOTE, Actions, LandingMode, Project, Registry
from stores.store import Store
from stores.text import counted, dollars, storable
from stores.work import items
from stores.work.items import ItemFilter, Section


class ProjectFields(Record):
    """What the owner said. None leaves a field alone, and an empty value clears it."""

    name: str | None = None
    path: Path | None = None
    stack: str | None = None
    agent: str | None = None
    repo: str | None = None
    branch: str | None = None
    iterate: bool | None = None
    maintain: bool | None = None
    push: bool | None = None
    audit: bool | None = None
    release: bool | None = None
    install_command: str | None = None
    install_brew: str | None = None
    clear_install: bool = False
    installs_skill: str | None = None
    notes: str | None = None
    skip: str | None = None
    timeout_secs: int | None = None
    clear_timeout: bool = False
    update_policy: str | None = None
    all_manifests: bool | None = None
    landing: str | None = None
    setup_command: str | None = None
    copy_globs: tuple[str, ...] | None = None
    remote: str | None = None
    forge: str | None = None
    forge_url: str | None = None
    forge_token_env: str | None = None
    watch_label: str | None = None
    review_pull_requests: bool | None = None
    auto_merge: str | None = None
    repairs: int | None = None
    parallel: int | None = None
    run_on: str | None = None
    questions: bool | None = None
    supervisor: bool | None = None
    notice_repeats: int | None = None
    warm: tuple[str, ...] | None = None
    mcp_servers: tuple[str, ...] | None = None
    gate_sandbox: bool | None = None
    gate_image: str | None = None
    gate_read: tuple[str, ...] | None = None
    gate_write: tuple[str, ...] | None = None
    gate_env: tuple[str, ...] | None = None
    gate_network: bool | None = None


def absolute(path: Path) -> Path:
    return Path(os.path.expanduser(str(path).strip())).resolve()


def applied(entry: Json, fields: ProjectFields) -> Project:
    said = {name: value for name, value in fields if value is not None}
    if any(storable(str(value)) != str(value) for value in (*said.values(), entry["path"])):
        raise InvalidInput("Names and paths must be valid UTF-8.")
    actions = {name: said.pop(name) for name in Actions.model_fields if name in said}
    installs = {
        way: said.pop(f"install_{way}") for way in ("command", "brew") if f"install_{way}" in said
    }
    if len(installs) + said.pop("clear_install") > 1:
        raise InvalidInput(
            "Give only one of --install-command, --install-brew and --clear-install."
        )
    if installs or fields.clear_install:
        said["install"] = installs or None
    if said.pop("clear_timeout"):
        said["timeout_secs"] = None
    if skill := fields.installs_skill:
        said["installs_skill"] = {"true": True, "false": False}.get(
            skill.lower(), {"command": skill}
        )
    if fields.supervisor is not None:  # Switching it keeps whatever else was set.
        said["supervisor"] = entry.get("supervisor", {}) | {"enabled": fields.supervisor}
    if fields.path:
        said["path"] = absolute(fields.path)
    if fields.copy_globs is not None:
        said["copy"] = [glob for glob in said.pop("copy_globs") if glob.strip()]
    for name in {"warm", "mcp_servers", "gate_read", "gate_write", "gate_env"} & said.keys():
        said[name] = [each for each in said[name] if each.strip()]
    cleared = {
        name: None for name in ("notes", "setup_command", "installs_skill") if said.get(name) == ""
    }
    if said.get("forge") == "" and "forge_url" not in said:  # Or gh would be sent there.
        said["forge_url"] = None
    merged = entry | said | cleared | {"actions": entry.get("actions", {}) | actions}
    try:
        return validate(Project, merged, "the project")
    except SettingsError as error:
        raise InvalidInput(str(error)) from None


@dataclass(frozen=True)
class Scan:
    added: list[Project]
    passed_over: dict[Path, str]


def list_projects(store: Store) -> tuple[Project, ...]:
    return store.registry.read().projects


def mcp_servers(store: Store) -> list[str]:
    """Those that a project could be given."""
    try:
        return list(store.agents.current().mcp_servers)
    except SettingsError:  # The header says what is wrong with the file.
        return []


def get_project(store: Store, name: str) -> Project:
    return store.registry.read().get(name)


async def init_registry(store: Store) -> bool:
    """Returns False, and changes nothing, if there is a registry already."""
    await require_owner(store)
    if store.registry.path.exists():
        return False
    await store.registry.update(lambda registry: registry)
    return True


async def preview(store: Store, fields: ProjectFields, existing: Project | None = None) -> Project:
    """The entry that adding, or editing one that exists, would write."""
    if existing:
        return await _checked(store, existing.to_json(), fields)
    if fields.path is None:
        raise InvalidInput("A project needs a path.")
    remote = (fields.remote or "").strip() or DEFAULT_REMOTE
    repository = await Repository.open(store.home, absolute(fields.path), remote)
    project = await _checked(store, await detect(repository), fields)
    _require_free_name(store.registry.read(), project)
    return project


def _require_free_name(registry: Registry, project: Project) -> None:
    if taken := registry.find(project.name):
        same = taken.path == project.path
        advice = "Change it with `foundry registry edit`." if same else "Choose another --name."
        raise NameTaken(f"'{project.name}' is already registered, at {taken.path}. {advice}")


async def add_project(store: Store, fields: ProjectFields) -> Project:
    await require_owner(store)
    project = await preview(store, fields)

    def add(registry: Registry) -> Registry:
        _require_free_name(registry, project)
        return registry.but(projects=(*registry.projects, project))

    await store.registry.update(add)
    return project


async def forge_warning(store: Store, project: Project) -> Check | None:
    return await mistaken_forge(store.home, project)


async def remote_of(store: Store, path: Path) -> str | None:
    """The remote to recommend for a checkout."""
    checkout = await checkout_holding(store.home, absolute(path), store.registry.current())
    return await detect_remote(await Repository.open(store.home, checkout, DEFAULT_REMOTE))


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
    if fields.forge or fields.forge_url:  # With whatever the remote has added to them.
        fields = fields.but(forge=after.forge, forge_url=after.forge_url)
        fields = fields.but(repo=after.repo) if after.repo != before.repo else fields
    if fields.repo is None and after.remote_name != before.remote_name:
        repository = await Repository.of(store.home, after)
        # One that was detected follows the remote. One that the owner chose stays.
        if before.repo in ("", await origin.slug(repository.following(before.remote_name))):
            fields = fields.but(repo=await origin.slug(repository))
        if fields.forge is None and fields.forge_url is None:
            fields = fields.but(**await forge_of_remote(store.home, before, after))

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
    await trim_pool(store)


def unattended(project: Project, *, has_gates: bool = True) -> list[str]:
    """What Foundry will do to this project with nobody watching."""
    actions, branch = project.actions, project.branch
    lands = {
        LandingMode.AUTO: (
            f"Tasks that pass the gates and the review land on {branch} without asking."
        ),
        LandingMode.ASK: "Tasks are gated and reviewed, then wait for you to land them.",
        LandingMode.PR: "Tasks are gated and reviewed, then pushed and opened as pull requests.",
    }
    nightly = " and ".join(it for it in actions.enabled if it in ("iterate", "maintain"))
    said = [
        lands[project.landing]
        if has_gates
        else f"Tasks wait for you to land them, until {branch} has a required gate.",
        project.auto_merge
        and project.landing is LandingMode.PR
        and "The forge is asked to merge each one once its checks have passed.",
        project.repairs
        and "A red gate, a defect or a conflict goes back to the agent,"
        f" up to {counted(project.repairs, 'time')}.",
        (project.parallel or 1) > 1
        and f"Up to {project.parallel} changes are worked on at once, and land in turn.",
        project.pool and f"Its code is sent to the pool {project.pool}, and is worked on there.",
        project.questions and "An agent may ask you a question, and then waits for the answer.",
        project.notice_repeats
        and f"An agent is told when a command has failed alike {project.notice_repeats} times.",
        project.supervisor
        and project.supervisor.enabled
        and f"A second agent supervises, for about {dollars(project.supervisor.max_usd)} at most.",
        project.mcp_servers
        and "Agents that edit may use these MCP servers, outside their sandbox:"
        f" {', '.join(project.mcp_servers)}.",
        project.remote and f"Trunk follows the remote {project.remote}.",
        actions.push and f"Landings and preserved branches are pushed to {project.remote_name}.",
        not project.publishes and "Nothing is pushed.",
        project.confines_gates and _confined_in_words(project),
        project.setup_command and f"Each new worktree first runs: {project.setup_command}",
        f"Each night an agent will {nightly} it, if an engine is running."
        if nightly and not project.skip
        else "No agent works on it at night.",
        project.watch_label
        and f"An issue labelled {project.watch_label} by someone with write access becomes a task.",
        project.review_pull_requests
        and "Each new pull request by someone with write access is gated and reviewed.",
        actions.release and "A fix for a vulnerability may be released.",
    ]
    return [line for line in said if isinstance(line, str) and line]


def _confined_in_words(project: Project) -> str:
    where = f"the image {project.gate_image}" if project.gate_image else "a sandbox"
    extras = [
        *["the network"] * project.gate_network,
        *map(str, (*project.gate_read, *project.gate_write, *project.gate_env)),
    ]
    also = f", and are also given {', '.join(extras)}" if extras else ""
    return f"Gates, setup and hooks run in {where}{also}."


async def _checked(store: Store, entry: Json, fields: ProjectFields) -> Project:
    project = applied(entry, fields)
    if fields.mcp_servers:
        store.agents.read().servers_named(project.mcp_servers)
    if fields.path or fields.branch or fields.remote:
        repository = await Repository.of(store.home, project)
        trunk = await Trunk.of(repository, project, fetch=False)
        if fields.remote and trunk.misnamed:
            known = f"It has: {', '.join(trunk.remotes)}." if trunk.remotes else "It has none."
            raise InvalidInput(f"{project.path} has no remote named '{project.remote}'. {known}")
        await trunk.likely_base()
    if fields.forge or fields.forge_url:
        implied = await implied_forge(store.home, project)
        project = applied(project.to_json(), ProjectFields(**implied))
    if fields.agent:
        _refuse_misspelt_provider(store, project)
    if fields.run_on and project.pool:
        store.hosts.read().get(project.pool)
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


async def trust_repository(store: Store, name: str) -> list[str]:
    """Returns what had been altered, if anything had."""
    await require_owner(store)
    repository = await Repository.open(store.home, store.registry.read().get(name).path)
    if (alarm := await watch.alarm_of(repository)) is None:
        return []
    watch.trust(repository)
    return [each.describe() for each in alarm.alterations]
