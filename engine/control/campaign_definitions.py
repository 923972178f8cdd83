"""Admitting a campaign. A definition that could never finish is refused before it costs money."""

import getpass
import re
from pathlib import Path, PurePosixPath

from engine.control.owner import operator, require_owner
from engine.control.submission import envelope_for, require_agent, require_workable
from engine.core.recording import Place
from engine.gateways.git import Repository
from engine.work import campaign_ledger
from engine.work.conditions import Conditions
from engine.work.providers import require_confined
from stores import campaigns
from stores.campaign import Campaign, Definition
from stores.database import Tx
from stores.errors import FoundryError, InvalidInput, Refused
from stores.record import Json
from stores.settings.document import parse, validate
from stores.settings.registry import Project
from stores.store import Store

_OTHER_HOSTS = {"ssh", "scp", "sftp", "rsync", "systemctl", "launchctl", "journalctl", "service"}
_PREFIX = re.compile(r"sudo|env|-\S*|\w+=.*")


def read_definition(path: Path) -> Definition:
    return parse(Definition, path.expanduser().read_bytes(), path)


def definition_from(fields: Json) -> Definition:
    return validate(Definition, fields, "the campaign")


async def starting_definition(
    store: Store, project_name: str, name: str = "", mission: str = ""
) -> Json:
    """What is left blank has to be filled in before it can be added."""
    project = store.registry.read().get(project_name)
    repository = await Repository.open(store.home, project.path)
    return {
        "name": name,
        "project": project.name,
        "mission": mission,
        "done_evidence": [{"kind": "review", "statement": mission}],
        "budget": {"max_cycles": 3},
        "escalation": [],
        "authorized_by": await repository.git.read_or_none("config", "user.name")
        or getpass.getuser(),
        "agent_provider": Conditions.of(store).provider(project.name, None),
    }


async def add(store: Store, definition: Definition, where: object = "the campaign") -> Campaign:
    await require_owner(store)
    try:
        await _admit(store, definition)
    except _Fault as fault:
        raise InvalidInput(f"{where}: {fault}") from None
    campaign = Campaign.model_validate(definition.to_json())

    def save(tx: Tx) -> Campaign:
        if campaigns.find(tx, campaign.name):
            raise Refused(f"{where}: name: a campaign named '{campaign.name}' exists already")
        campaigns.save(tx, campaign)
        place = Place(envelope_for(campaign.project, operator()))
        campaign_ledger.announce(
            tx, "campaign_added", campaign, place, {"mission": campaign.mission}
        )
        return campaign

    return await store.db.transaction(save)


class _Fault(Exception):
    def __init__(self, field: str, cause: object) -> None:
        super().__init__(f"{field}: {cause}")


async def _admit(store: Store, definition: Definition) -> None:
    for key in definition.unknown_keys():  # A misplaced limit would be silently ignored.
        raise _Fault(key, "a definition has no such key at that place")
    registry = store.registry.read()
    try:
        project = registry.get(definition.project)
        await require_workable(store, project)
    except FoundryError as error:
        raise _Fault("project", error) from None
    if definition.writable_repositories not in ((), (project.name,)):
        raise _Fault("writable_repositories", f"a campaign can write only to '{project.name}'")
    for number, path in enumerate(definition.context_paths):
        if not _is_inside(path) or not _is_file_of(project, path):
            raise _Fault(
                f"context_paths[{number}]", f"'{path}' is not a file inside {project.path}"
            )
    for number, evidence in enumerate(definition.done_evidence):
        for path in evidence.artifacts:
            if not _is_inside(path):
                raise _Fault(
                    f"done_evidence[{number}].artifacts", f"'{path}' is outside the repository"
                )
        if evidence.is_required and (tool := _remote_tool(evidence.command or "")):
            raise _Fault(
                f"done_evidence[{number}].command",
                f"a required gate cannot use {tool}, as no change in a worktree could make it pass."
                " Make it optional, or a review statement.",
            )
    _require_providers(store, definition, project)


def _require_providers(store: Store, definition: Definition, project: Project) -> None:
    for stage in ("formation", "execution", "review"):
        try:
            require_confined(require_agent(store, project, definition.provider_of(stage)))
        except FoundryError as error:
            field = (
                f"providers.{stage}" if getattr(definition.providers, stage) else "agent_provider"
            )
            raise _Fault(field, error) from None


def _is_inside(path: str) -> bool:
    return (
        not path.startswith(("/", "~"))
        and ".." not in PurePosixPath(path).parts
        and "\0" not in path
    )


def _is_file_of(project: Project, path: str) -> bool:
    target = (project.path / path).resolve()
    return target.is_file() and target.is_relative_to(project.path.resolve())


def _remote_tool(command: str) -> str | None:
    for segment in re.split(r"[|&;\n(`]", command):
        program = next((word for word in segment.split() if not _PREFIX.fullmatch(word)), "")
        if (name := program.strip("'\"").rpartition("/")[2]) in _OTHER_HOSTS:
            return name
    return None
