"""Admitting an initiative, from a file or from a tracker, and keeping its brief."""

import getpass
import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

from engine.control.initiatives.controls import place_of
from engine.control.owner import require_owner
from engine.control.work.submission import require_agent, require_workable
from engine.formations.missions.campaigns.definition_checks import InvalidDefinition, is_inside
from engine.formations.missions.initiative_state import ledger, transitions
from engine.formations.missions.initiatives.intent import following
from engine.gateways.git import Repository
from engine.gateways.trackers import tracker_for
from stores import times
from stores.database import Tx
from stores.disk.files import write_atomically
from stores.errors import FoundryError, InvalidInput, NotFound, Refused
from stores.formats import limits
from stores.missions import campaigns, initiatives
from stores.missions.initiatives import (
    BriefFile,
    DeriveSource,
    Initiative,
    InitiativeDefinition,
    SharedEvidence,
    read_brief,
)
from stores.missions.steering import Wake
from stores.record import Json, Record
from stores.settings.document import parse_json, refuse_stray_caps, validate
from stores.store import Store


class _Gates(Record):
    gates: tuple[SharedEvidence, ...]


def read_definition(path: Path) -> InitiativeDefinition:
    return definition_from(parse_json(limits.read(path.expanduser(), limits.DOCUMENT), path), path)


def definition_from(fields: Json, where: object = "the initiative") -> InitiativeDefinition:
    if isinstance(fields, dict) and "brief" in (key.strip().lower() for key in fields):
        raise InvalidInput(
            f"{where}: brief: Foundry keeps the brief itself. Leave it out, and then use"
            " `foundry initiative brief set`."
        )
    definition = validate(InitiativeDefinition, fields, where)
    refuse_stray_caps(where, "the caps in pacing.json", definition, definition.budget)
    return definition


def read_gates(path: Path) -> tuple[SharedEvidence, ...]:
    return gates_from(parse_json(limits.read(path.expanduser(), limits.DOCUMENT), path), path)


def gates_from(listed: object, where: object) -> tuple[SharedEvidence, ...]:
    gates = validate(_Gates, {"gates": listed}, where).gates
    for number, gate in enumerate(gates):
        if gate.kind != "gate":
            raise InvalidInput(
                f"{where}: [{number}]: only gates go here. The tracker has the reviews."
            )
    return gates


async def add(
    store: Store, definition: InitiativeDefinition, where: object = "the initiative"
) -> Initiative:
    for key in definition.unknown_keys():  # A misplaced limit would be silently ignored.
        raise InvalidInput(f"{where}: {key}: a definition has no such key")
    members = tuple(member.but(staged_by_steering=False) for member in definition.members)
    return await _admit(store, Initiative(**dict(definition)).but(members=members), where)


async def derive(
    store: Store,
    directory: Path,
    ref: str,
    projects: Sequence[str],
    authorized_by: str | None = None,
    gates: Sequence[SharedEvidence] = (),
) -> Initiative:
    """From the repository that `directory` is in. It starts nothing, and changes no tracker."""
    await require_owner(store)
    root = next((it for it in (directory, *directory.parents) if (it / ".git").exists()), None)
    if root is None:
        raise InvalidInput(f"{directory} is in no Git repository. Run this where the intent is.")
    repository = await Repository.open(store.home, root)
    branch = await repository.git.read_or_none("symbolic-ref", "--quiet", "--short", "HEAD")
    source = DeriveSource.model_validate({"repo": root, "from": ref.strip(), "branch": branch})
    intent = await (await tracker_for(store.home, source)).read()
    fields = {
        "name": intent.name,
        "outcome": intent.outcome,
        "projects": projects,
        "authorized_by": authorized_by,
        "done_evidence": [*gates, {"kind": "review", "statement": intent.outcome}],
        "derive_source": source,
    }
    taken = await store.db.read(campaigns.names)
    initiative = following(validate(Initiative, fields, ref), intent, taken)
    for key in initiative.unknown_keys():
        raise InvalidInput(f"{key}: a gate has no such key")
    if not initiative.members:
        raise Refused(f"{ref} has no approved interaction, so there is nothing to do.")
    return await _admit(store, initiative, ref)


async def set_brief(store: Store, name: str, file: Path) -> BriefFile:
    return await keep_brief(store, name, limits.read(file.expanduser(), limits.DOCUMENT), file)


async def keep_brief(store: Store, name: str, content: bytes, where: object) -> BriefFile:
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InvalidInput(f"{where} is not UTF-8. Save it as UTF-8.") from None
    if not text.strip():
        raise InvalidInput(f"{where} is empty.")

    def keep(tx: Tx) -> BriefFile:
        initiative = initiatives.get(tx, name)
        transitions.require_open(initiative)
        path = store.home.initiatives / initiative.name / "BRIEF.md"
        brief = BriefFile(path=path, hash=hashlib.sha256(content).hexdigest())
        write_atomically(path, content)
        if brief != initiative.brief:
            ledger.change(
                tx, name, lambda _: transitions.woken(initiative.but(brief=brief), Wake())
            )
            ledger.announce(tx, "initiative_brief_set", name, place_of(name), brief.to_json())
        return brief

    await require_owner(store)
    return await store.db.transaction(keep)


async def brief_of(store: Store, name: str) -> tuple[BriefFile, str]:
    brief = (await store.db.read(lambda tx: initiatives.get(tx, name))).brief
    if brief is None:
        raise NotFound(f"'{name}' has no brief. Give it one with `foundry initiative brief set`.")
    return brief, read_brief(brief)


async def _admit(store: Store, initiative: Initiative, where: object) -> Initiative:
    await require_owner(store)
    owner = initiative.authorized_by or getpass.getuser()
    initiative = initiative.but(authorized_by=owner, created_at=times.now())
    try:
        await _require_workable(store, initiative)
        return await store.db.transaction(lambda tx: _save(tx, initiative))
    except InvalidDefinition as fault:
        raise InvalidInput(f"{where}: {fault}") from None


async def _require_workable(store: Store, initiative: Initiative) -> None:
    registry = store.registry.read()
    for number, name in enumerate(initiative.projects):
        try:
            await require_workable(store, registry.get(name))
            if "/" in name or name in (".", ".."):
                raise InvalidInput(f"'{name}' cannot be the name of a folder beside the others")
        except FoundryError as error:
            raise InvalidDefinition(f"projects[{number}]", error) from None
    for number, evidence in enumerate(initiative.done_evidence):
        if evidence.kind == "review" and (evidence.host or evidence.timeout_secs):
            raise InvalidDefinition(
                f"done_evidence[{number}]", "only a gate takes `host` or `timeout_secs`"
            )
        for path in evidence.artifacts:
            if (
                not is_inside(path)
                or os.path.normpath(path).split("/")[0] not in initiative.projects
            ):
                cause = f"'{path}' must start with one of the projects' names, and stay inside it"
                raise InvalidDefinition(f"done_evidence[{number}].artifacts", cause)
    asked = {"agent_provider": initiative.agent_provider}
    if initiative.agent_provider is None and initiative.providers.formation:
        asked.clear()  # The project's own provider steers only if no other is named.
    for field, stages in (
        ("providers", initiative.providers),
        *((f"provider_pairings[{n}]", it) for n, it in enumerate(initiative.provider_pairings)),
    ):
        asked |= {f"{field}.{stage}": provider for stage, provider in stages if provider}
    for field, provider in asked.items():
        try:
            require_agent(store, registry.get(initiative.projects[0]), provider).require_confined()
        except FoundryError as error:
            raise InvalidDefinition(field, error) from None


def _save(tx: Tx, initiative: Initiative) -> Initiative:
    name = initiative.name
    if initiatives.find(tx, name):
        raise InvalidDefinition("name", f"an initiative named '{name}' exists already")
    for number, member in enumerate(initiative.members):
        field, campaign = f"members[{number}]", campaigns.find(tx, member.name)
        if member.kind != "campaign":
            if campaign:
                raise InvalidDefinition(
                    field, f"'{member.name}' is a campaign, not a {member.kind}"
                )
            continue
        if campaign is None:
            advice = "Add it first, with `foundry campaign add`."
            raise InvalidDefinition(
                field, NotFound.among("campaign", member.name, campaigns.names(tx), advice)
            )
        if campaign.initiative:
            raise InvalidDefinition(
                field, f"'{member.name}' belongs to initiative '{campaign.initiative}'"
            )
        if campaign.project not in initiative.projects:
            raise InvalidDefinition(
                field, f"'{member.name}' works in {campaign.project}, not in `projects`"
            )
        owner = campaign.authorized_by or initiative.authorized_by
        campaigns.save(tx, campaign.but(initiative=name, authorized_by=owner))
    initiatives.save(tx, initiative)
    added = ledger.change(tx, name, lambda snapshot: snapshot.initiative)
    ledger.announce_status(tx, "initiative_added", added, place_of(name))
    return added
