"""Campaigns."""

from engine.control.activity import feed
from engine.control.campaigns import controls, definitions, missions, report, report_output
from engine.control.campaigns.controls import Extension
from foundry_tui.rpc.calls import Call, Methods, Request, as_text, parsed_definition, reported_as
from stores.errors import InvalidInput, Refused
from stores.missions.campaigns import Campaign, Definition, Evidence
from stores.record import Json
from stores.work.items import WorkItem

METHODS = Methods()

_LARGEST_COUNT = 2**64 - 1


@METHODS.read("ListCampaigns")
async def list_campaigns(call: Call, asked: Request) -> Json:
    found = await missions.listing(call.store)
    wanted = (each for each in found if asked.project in ("", each.project))
    return {"campaigns": [*map(campaign_fields, wanted)]}


@METHODS.read("GetCampaign")
async def get_campaign(call: Call, asked: Request) -> Json:
    return _reply((await missions.mission(call.store, asked.name)).campaign)


@METHODS.read("GetCampaignReport")
async def get_report(call: Call, asked: Request) -> Json:
    found = await report.report(call.store, asked.name)
    return {"report_json": as_text(await report_output.as_output(found))}


@METHODS.control("AddCampaign")
async def add(call: Call, asked: Request) -> Json:
    definition = parsed_definition(
        asked.definition_json, definitions.definition_from, Definition, Campaign
    )
    # A well-formed one that names a project or a file which is not there.
    fault = InvalidInput if definition.unknown_keys() else Refused
    with reported_as(fault, InvalidInput):
        return _reply(await definitions.add(call.store, definition))


@METHODS.control("AdvanceCampaign")
async def advance(call: Call, asked: Request) -> Json:
    advanced = await controls.advance(call.store, asked.name, asked.operator_origin)
    return await get_campaign(call, asked) | advance_fields(advanced.item, advanced.dispatched)


@METHODS.control("PauseCampaign")
async def pause(call: Call, asked: Request) -> Json:
    return _reply(await controls.pause(call.store, asked.name))


@METHODS.control("ResumeCampaign")
async def resume(call: Call, asked: Request) -> Json:
    return _reply(await controls.resume(call.store, asked.name, await _extension(call, asked)))


@METHODS.control("DecideCampaign")
async def decide(call: Call, asked: Request) -> Json:
    more = await _extension(call, asked)
    return _reply(await controls.decide(call.store, asked.name, asked.decision, more))


@METHODS.control("CompleteCampaign")
async def complete(call: Call, asked: Request) -> Json:
    return _reply(await controls.complete(call.store, asked.name, asked.reason))


@METHODS.control("CancelCampaign")
async def cancel(call: Call, asked: Request) -> Json:
    before = await feed.latest_seq(call.store)
    await controls.cancel(
        call.store,
        asked.name,
        asked.reason,
        now=asked.terminate_now,
        discard_work=asked.discard_work,
    )
    event = await feed.first_since(call.store, before, "campaign_cancelled", campaign=asked.name)
    return await get_campaign(call, asked) | {"event_id": event and event.id}


async def _extension(call: Call, asked: Request) -> Extension:
    campaign = (await missions.mission(call.store, asked.name)).campaign
    require_room(campaign.budget.max_cycles, asked.add_cycles, Refused)
    return Extension(asked.add_cycles)


def require_room(cycles: int, more: int, fault: type[Refused | InvalidInput]) -> None:
    """A budget that no reply could carry would break every later read."""
    if cycles + more > _LARGEST_COUNT:
        raise fault(f"add_cycles of {more} would overflow max_cycles.")


def advance_fields(item: WorkItem, is_new: bool) -> Json:
    if is_new:
        return {"event_id": item.root_event_id}
    in_flight = {
        "kind": "cycle" if item.cycle else "advance",
        "work_item_id": item.id,
        "state": item.state,
        "event_id": item.root_event_id,
    }
    return {"in_flight": in_flight}


def campaign_fields(campaign: Campaign) -> Json:
    return campaign.to_output() | {
        "max_cycles": min(campaign.budget.max_cycles, _LARGEST_COUNT),
        "done_evidence": [*map(evidence_fields, campaign.done_evidence)],
    }


def evidence_fields(evidence: Evidence) -> Json:
    return evidence.to_output() | {"required": evidence.kind == "gate" and evidence.is_required}


def _reply(campaign: Campaign) -> Json:
    return {"campaign": campaign_fields(campaign)}
