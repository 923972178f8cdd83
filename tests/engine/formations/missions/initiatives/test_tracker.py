"""Intent: deriving from it, following it, and closing it."""

import json

import pytest

from engine.control.initiatives import controls
from engine.control.work import board
from engine.gateways.trackers.epilogue import Projection
from stores.errors import FoundryError
from tests.support.campaigns import proved
from tests.support.engine import engine_running
from tests.support.initiatives import NAME, STATEMENT, WAIT, go, projection
from tests.support.waiting import eventually

PROJECTION = ".alloy/projections/et.json"


def audit(name, **more):
    ref = f"et:interaction:{name}"
    return {"intent_ref": ref, "classification": "absent", "project": "api"} | more


async def test_only_a_committed_projection_counts(shared):
    intent = projection("portal-b", ("api-old", "created"), ("api-idea", "planning"), "api-a")
    intent["interactions"][3]["priority"] = 0
    shared.api.commit({PROJECTION: "\ufeff" + json.dumps(intent, indent=1).replace("\n", "\r\n")})
    shared.api.write({PROJECTION: "{}"})
    await shared.derive()
    initiative = (await shared.overview()).initiative
    assert [(it.name, it.after) for it in initiative.members] == [
        ("api-a", ("portal-b",)),
        ("portal-b", ()),
    ]
    assert initiative.statements == [STATEMENT, "It does api-a.", "It does portal-b."]
    assert initiative.status == "staged"
    shared.api.git("checkout", "--force", "-b", "elsewhere", "HEAD^")
    assert (await shared.steer(WAIT)).members == initiative.members


def test_journeys_that_disagree_make_no_loop():
    intent = projection("a", "b", "c")
    intent["journeys"].append({"id": "back", "goal": "explain", "steps": ["c", "a", "a"]})
    pieces = Projection.model_validate(intent).intent("goal", "explain").pieces
    assert [len(piece.after) for piece in pieces] == [0, 1, 2]


@pytest.mark.parametrize(
    ("intent", "message"),
    [
        (projection(("api-a", "planning")), "no approved interaction"),
        (projection(("api-a", "someday")), r"interactions\[0\].state"),
        (projection("../up"), r"interactions\[0\].id"),
        (projection("api-a") | {"journeys": []}, "Unknown journey 'delays'"),
    ],
)
async def test_intent_that_cannot_be_used_is_refused(shared, tracker, intent, message):
    tracker.set(**intent)
    with pytest.raises(FoundryError, match=message):
        await shared.derive()


async def test_no_work_starts_without_an_audit_that_cites_real_paths(shared, tracker):
    tracker.set(**projection("api-a"))
    await shared.derive()
    for paths in (None, ["gone.py"], ["../portal/README.md"]):
        audits = [] if paths is None else [audit("api-a", paths=paths)]
        await shared.steer({"action": go("api-a", project="api"), "audits": audits})
    assert [it["error"].rpartition(" cites ")[2] for it in shared.steered()] == [
        "no work starts before api-a has been audited",
        "'gone.py', not in api",
        "'../portal/README.md', not in api",
    ]
    assert (await shared.findings(), await shared.members()) == (
        [],
        {"api-a": "waits for its audit"},
    )


async def test_withdrawn_intent_stops_gracefully_and_new_intent_joins(shared, tracker):
    barrier = shared.world.barrier()
    shared.world.agent(proved(f"{barrier}; touch built"))
    tracker.set(**projection("api-a"))
    await shared.derive()
    async with engine_running(shared.store):
        await controls.advance(shared.store, NAME)
        await eventually(barrier.is_reached)
        shared.world.agent(steering={"action": WAIT})
        tracker.set(**projection(("api-a", "deleting"), "portal-new"))
        await controls.advance(shared.store, NAME)
        await eventually(lambda: shared.world.events("campaign_cancelled"))
        barrier.open()
    initiative = await shared.rest()
    assert [(it.name, it.intent_state, it.description) for it in initiative.members] == [
        ("api-a", "withdrawn", "It does api-a."),
        ("api-a-2", "approved", "Removed: It does api-a."),
        ("portal-new", "approved", "It does portal-new."),
    ]
    assert "It does api-a." not in initiative.statements
    seen = await shared.overview()
    assert (seen.standing.cycles_used, len(seen.standing.findings)) == (1, 1)
    assert "built" in shared.api.files()


@pytest.mark.parametrize("projected", [False, True])
async def test_a_failure_midway_leaves_receipts_and_a_retry_repeats_nothing(
    shared, tracker, projected
):
    intent = projection("api-a", ("api-b", "deleting"), ("api-c", "updating"))
    files = dict.fromkeys(["api-a", "api-b", "api-c"], "")
    shared.api.publish(files | ({PROJECTION: json.dumps(intent)} if projected else {}))
    tracker.set(**intent, fails_on="api-c")
    await shared.derive()
    await shared.steer()
    item = await shared.complete()
    assert item["state"] == "failed"
    assert "`et close interaction api-c` exited 1: The server is unavailable" in item["reason"]
    initiative = (await shared.overview()).initiative
    assert initiative.status == "active"
    assert [it.state for it in initiative.completion_receipts] == ["created", "deleted"]
    [need] = (await board.host_status(shared.store)).needs.rows
    assert need.about == initiative.completion_proposal

    tracker.set(fails_on=None)
    assert (await shared.complete())["state"] == "landed"
    assert tracker.changes == ["close api-a", "remove api-b", "close api-c", "close explain"]
    assert (await board.host_status(shared.store)).needs.rows == []


async def test_changed_intent_closes_nothing_and_a_goal_with_more_to_do_stays_open(shared, tracker):
    shared.api.publish({"api-a": ""})
    intent = projection("api-a", "api-elsewhere")
    intent["journeys"][0]["steps"].pop()
    tracker.set(**intent)
    await shared.derive()
    await shared.steer()
    intent["interactions"][0]["description"] = "It does api-a, in French."
    tracker.set(**intent)
    assert ((await shared.complete())["state"], tracker.changes) == ("cancelled", [])
    assert ((await shared.complete())["state"], tracker.changes) == ("landed", ["close api-a"])
    assert (await shared.rest()).completion_receipts[-1].state == "creating"
