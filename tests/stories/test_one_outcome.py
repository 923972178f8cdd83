"""One outcome across two repositories: from the tracker, through a repair, to the owner's word."""

import json

from foundry_tui.embedded_engine import EngineMode
from tests.foundry_tui.support_seat import seated
from tests.support.campaigns import proved
from tests.support.initiatives import ASKS, ASKS_FIRST, NAME, either, gate, projection
from tests.support.waiting import eventually

# Each project's own gate is green throughout. Only side by side can the address be seen to be old.
CHECK = """\
test -e api/words && test -e portal/words || { echo no reason is shown; exit 1; }
cmp -s api/address portal/address || { echo "the portal calls $(cat portal/address)"; exit 1; }
"""


async def test_deliver_one_outcome_across_repositories(world, store, shared, tracker):
    api, portal = shared.api, shared.portal
    api.publish({"api-publish": "", "address": "v2.example.com", "check.sh": CHECK})
    portal.publish({"address": "v1.example.com"})
    intent = projection("api-publish", "api-words", "portal-show", "portal-tooltip")
    intent["journeys"][0]["steps"] = ["api-publish", "portal-show", "portal-tooltip"]
    intent["goals"][0]["id"] = intent["journeys"][0]["goal"] = NAME
    for each in intent["interactions"]:
        each["goal"] = NAME
    tracker.set(**intent)
    mend = either("Correct the address", "printf v2.example.com > address", "touch words")
    repairs = either(
        "Result: complete, landed",
        {"decision": "done", "reason": "It is right."},
        {"decision": "advance", "objective": "Correct the address", "reason": "It is old."},
    )
    world.agent(proved(mend), formation=either('"portal-repair"', repairs, ASKS_FIRST))
    gates, brief = world.root / "gates.json", world.root / "brief.md"
    gates.write_text(json.dumps([gate("sh api/check.sh", artifacts=["api/check.sh"])]))
    brief.write_text("Use the customer's own words.\n")

    options = ("--projects", "api,portal", "--integration-gates", gates, "--authorized-by", "Maya")
    world.foundry("initiative", "derive", "--from", f"et:goal:{NAME}", *options, cwd=api.path)
    world.foundry("initiative", "brief", "set", NAME, brief)
    assert (world.calls(), tracker.changes) == ([], [])

    async with seated(store, EngineMode.HOST) as seat:
        await seat.press("2", "s", "1")
        await eventually(lambda: len(world.events("campaign_escalated")) == 2, "both to ask")
        await seat.sees("Needs you 1", ASKS["question"], "for api-words, portal-show")
        await seat.sees("Nothing is running", "api-publish · realised")
        intent["interactions"].pop()  # The customer no longer wants the tooltip.
        tracker.set(**intent)

        await seat.press("a", "2")
        await seat.sees("[x]\xa0api-words", "[x]\xa0portal-show", "[ ]\xa0portal-tooltip")
        await seat.press("enter")
        await eventually(lambda: "done" in dict(shared.outcomes()), "the proposal")
        await seat.sees("Needs you 1", "Looks done")
        await seat.press("g", "k")
        await seat.sees("sh api/check.sh  passes")
        assert tracker.changes == []

        await seat.press("a", "1", *"Customers can read it", "enter", "2")
        await seat.sees("Initiative, completed", "Customers can read it")

    shown = world.foundry("initiative", "show", NAME, "--json").json
    assert {it["name"]: it["status"] for it in shown["member_status"]} == {
        "api-publish": "realised",
        "api-words": "completed",
        "portal-show": "completed",
        "portal-tooltip": "withdrawn",
        "portal-repair": "completed",
    }
    [ruling] = shown["owner_decisions"]
    assert (ruling["decision"], ruling["authorized_by"]) == ("No, plain words only", "Maya")
    for member in ("api-words", "portal-show"):
        [cycle] = shared.cycles(member)
        assert "No, plain words only" in cycle["guidance"][0]
        assert cycle["initiative"]["brief"] == shown["brief"]
    assert (shown["cycles_used"], portal.show("address")) == (3, "v2.example.com")
    assert shown["completion_proposal"]["commits"] == {"api": api.tip(), "portal": portal.tip()}
    found = world.foundry("finding", "list", NAME, "--member", "portal-repair", "--json").json
    assert found[0]["kind"] == "regression"
    assert found[0]["text"].endswith("the portal calls v1.example.com")
    assert [each["member"] for each in found[0]["consumed_by"]] == ["portal-repair"]
    closed = ["api-publish", "api-words", "portal-show", NAME]
    assert tracker.changes == [f"close {id_}" for id_ in closed]
    assert (api.status(), portal.status(), api.worktrees(), portal.worktrees()) == ("", "", [], [])
