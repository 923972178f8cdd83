"""Admitting a campaign. A definition that could never finish is refused before it costs money."""

import getpass
from pathlib import Path

from engine.control.owner import operator, require_owner
from engine.control.work.submission import envelope_for, require_agent, require_workable
from engine.core.recording import Place
from engine.formations.missions.campaigns import ledger as campaign_ledger
from engine.formations.missions.campaigns.definition_checks import (
    InvalidDefinition,
    require_finishable,
)
from engine.gateways.git import Repository
from engine.work.conditions import Conditions
from stores.errors import FoundryError, InvalidInput, NameTaken, Refused
from stores.formats import limits
from stores.missions.campaigns import Campaign, Definition
from stores.record import Json
from stores.settings.document import parse, refuse_stray_caps, validate
from stores.settings.registry import Project
from stores.store import Store


def read_definition(path: Path) -> Definition:
    return _checked(parse(Definition, limits.read(path.expanduser(), limits.DOCUMENT), path), path)


def definition_from(fields: Json) -> Definition:
    return _checked(validate(Definition, fields, "the campaign"), "the campaign")


def _checked(definition: Definition, where: object) -> Definition:
    refuse_stray_caps(where, "budget.max_usd", definition, definition.budget)
    return definition


async def starting_definition(
    store: Store, project_name: str, name: str = "", mission: str = ""
) -> Json:
    """What is left blank has to be filled in before it can be added."""
    project = store.registry.read().get(project_name)
    repository = await Repository.of(store.home, project)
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
    except InvalidDefinition as fault:
        raise InvalidInput(f"{where}: {fault}") from None
    campaign = Campaign.model_validate(definition.to_json())
    place = Place(envelope_for(campaign.project, operator()))
    try:
        await store.db.transaction(lambda tx: campaign_ledger.add(tx, campaign, place))
    except Refused as taken:
        raise NameTaken(f"{where}: name: {taken}") from None
    return campaign


async def _admit(store: Store, definition: Definition) -> None:
    for key in definition.unknown_keys():  # A misplaced limit would be silently ignored.
        raise InvalidDefinition(key, "a definition has no such key")
    registry = store.registry.read()
    try:
        project = registry.get(definition.project)
        await require_workable(store, project)
    except FoundryError as error:
        raise InvalidDefinition("project", error) from None
    require_finishable(definition, project)
    _require_providers(store, definition, project)


def _require_providers(store: Store, definition: Definition, project: Project) -> None:
    for stage in ("formation", "execution", "review"):
        try:
            require_agent(store, project, definition.provider_of(stage)).require_confined()
        except FoundryError as error:
            field = (
                f"providers.{stage}" if getattr(definition.providers, stage) else "agent_provider"
            )
            raise InvalidDefinition(field, error) from None
