"""Initiatives and their findings."""

from engine.control.activity import consequences, feed
from engine.control.initiatives import controls, definitions, findings, views
from engine.control.initiatives.controls import OwnerRuling
from engine.control.work import queue
from foundry_tui.rpc.calls import (
    Call,
    Methods,
    Request,
    WorkFailed,
    absolute_path,
    parsed_definition,
    reported_as,
)
from foundry_tui.rpc.campaigns import advance_fields, require_room
from foundry_tui.rpc.initiative_fields import initiative_fields
from stores.errors import InvalidInput, NameTaken, SettingsError
from stores.missions.findings import Finding
from stores.missions.initiatives import Initiative, InitiativeDefinition
from stores.record import Json
from stores.work.items import State

METHODS = Methods()


@METHODS.read("ListInitiatives")
async def list_initiatives(call: Call, asked: Request) -> Json:
    return {"initiatives": [*map(initiative_fields, await views.overviews(call.store))]}


@METHODS.read("GetInitiative")
async def get_initiative(call: Call, asked: Request) -> Json:
    return await _reply(call, asked.name)


@METHODS.read("GetInitiativeBrief")
async def get_brief(call: Call, asked: Request) -> Json:
    brief, content = await definitions.brief_of(call.store, asked.name)
    return {"brief": brief.to_output(), "content": content}


@METHODS.control("SetInitiativeBrief")
async def set_brief(call: Call, asked: Request) -> Json:
    brief = await definitions.keep_brief(call.store, asked.name, asked.content.encode(), "content")
    return {"brief": brief.to_output(), "content": asked.content}


@METHODS.control("AddInitiative")
async def add(call: Call, asked: Request) -> Json:
    definition = parsed_definition(
        asked.definition_json, definitions.definition_from, InitiativeDefinition, Initiative
    )
    if any(it.name == definition.name for it in await views.listing(call.store)):
        raise NameTaken(f"An initiative named '{definition.name}' exists already.")
    return await _reply(call, (await definitions.add(call.store, definition)).name)


@METHODS.control("DeriveInitiative")
async def derive(call: Call, asked: Request) -> Json:
    written = [
        {field.name: value for field, value in gate.ListFields()}
        | {"required": gate.required, "artifacts": list(gate.artifacts)}
        for gate in asked.integration_gates
    ]
    with reported_as(InvalidInput, SettingsError):
        gates = definitions.gates_from(written, "integration_gates")
    derived = await definitions.derive(
        call.store,
        absolute_path(asked.source_repo, "source_repo"),
        asked.from_ref,
        list(asked.projects),
        asked.authorized_by or None,
        gates,
    )
    return await _reply(call, derived.name)


@METHODS.control("AdvanceInitiative")
async def advance(call: Call, asked: Request) -> Json:
    member, origin = asked.member or None, asked.operator_origin
    requested = await controls.advance(call.store, asked.name, member, origin)
    return await _reply(call, asked.name) | advance_fields(requested.item, requested.queued)


@METHODS.control("ActOnInitiative")
async def act(call: Call, asked: Request) -> Json:
    store, name, origin = call.store, asked.name, asked.operator_origin
    before, kind = await feed.latest_seq(store), asked.WhichOneof("action")
    if kind is None:
        raise InvalidInput("Give one action: hold, relay, dispatch, ask or milestone.")
    it = getattr(asked, kind)
    match kind:
        case "hold":
            await controls.hold(store, name, it.member, it.reason, list(it.until), origin)
        case "relay":
            if not it.members:
                raise InvalidInput("Name at least one member to relay the finding to.")
            await controls.relay(store, name, it.finding_id, list(it.members), origin)
        case "dispatch":
            await controls.dispatch(
                store, name, it.project, it.objective, it.member or None, origin
            )
        case "ask":
            await controls.ask(store, name, it.question, list(it.members), origin)
        case "milestone":
            await controls.milestone(store, name, it.member, it.milestone, [*it.evidence], origin)
    event = await feed.first_since(
        store, before, "initiative_owner_action_recorded", initiative=name, action=kind
    )
    return await _reply(call, name) | {"event_id": event and event.id}


@METHODS.control("DecideInitiative")
async def decide(call: Call, asked: Request) -> Json:
    return await _decide(call, asked, answers=True)


@METHODS.control("RecordInitiativeDecision")
async def record_decision(call: Call, asked: Request) -> Json:
    return await _decide(call, asked, answers=bool(asked.question_ids))


async def _decide(call: Call, asked: Request, answers: bool) -> Json:
    budget = (await views.overview(call.store, asked.name)).initiative.budget
    require_room(budget.max_cycles, asked.add_cycles, InvalidInput)
    ruling = OwnerRuling(
        asked.decision, list(asked.members), list(asked.question_ids), asked.add_cycles, answers
    )
    await controls.decide(call.store, asked.name, ruling)
    return await _reply(call, asked.name)


@METHODS.control("CompleteInitiative")
async def complete(call: Call, asked: Request) -> Json:
    """Waits for the engine to close it, since a client takes a reply to mean that it has."""
    closing = await controls.complete(call.store, asked.name, asked.reason)
    async for _ in call.pulse.changes():
        if await consequences.has_ended(call.store, closing.root_event_id):
            break
    if (ended := await queue.exactly(call.store, closing.id)).state is not State.LANDED:
        raise WorkFailed(f"'{asked.name}' was not completed: {ended.reason}")
    return await _reply(call, asked.name)


@METHODS.control("CancelInitiative")
async def cancel(call: Call, asked: Request) -> Json:
    await controls.cancel(call.store, asked.name, asked.reason)
    return await _reply(call, asked.name)


@METHODS.read("ListFindings")
async def list_findings(call: Call, asked: Request) -> Json:
    found = await findings.listing(call.store, asked.initiative, asked.member or None)
    return {"findings": [each.to_output() for each in found]}


@METHODS.control("AddFinding")
async def add_finding(call: Call, asked: Request) -> Json:
    finding = parsed_definition(asked.definition_json, findings.finding_from, Finding, Finding)
    return {"finding": (await findings.add(call.store, finding)).to_output()}


async def _reply(call: Call, name: str) -> Json:
    return {"initiative": initiative_fields(await views.overview(call.store, name))}
