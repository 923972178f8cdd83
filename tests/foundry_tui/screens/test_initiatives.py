"""Initiatives on the Missions and Work screens."""

from datetime import timedelta

from engine.control.campaigns.controls import advance
from engine.control.initiatives import controls
from stores import times
from tests.foundry_tui.support_seat import seated
from tests.support.initiatives import NAME, gate

HOSTILE = "Show [/] or [@click=app.quit]\x1b[2J?"


async def test_an_initiative_stands_above_its_campaigns_and_says_what_each_waits_on(shared):
    await shared.campaign("api-alone")
    later = {"name": "portal-b", "after": ["api-z"]}
    await shared.add("api-z", later, gates=[gate("echo wrong address; false")])
    await shared.steer({"decision": "wait", "reason": "Not yet."})
    async with seated(shared.store, size=(120, 44)) as seat:
        await seat.press("2")
        listed = [seat.line_of(f"{name} ") for name in (f"● {NAME}", "○ api-z", "○ api-alone")]
        assert listed == sorted(listed)
        await seat.sees("waits for api-z to land", "false  fails", "regression", "wrong address")
        await seat.press("enter", "h", *"Mine", "enter")
        await seat.sees("owner hold: Mine")
        await seat.press("r")
        await seat.is_told("Released api-z")
        await seat.press("j", "enter")
        await seat.sees("portal-b · portal", "Cycles")
        await seat.press("g", "c", *"No longer wanted", "enter")
        await seat.sees("Initiative, cancelled")


async def test_the_form_picks_members_and_keeps_its_draft_as_results_arrive(shared, clock):
    store = shared.store
    await shared.add("api-a", "portal-b", "portal-c")
    await controls.ask(store, NAME, HOSTILE, ["api-a", "portal-b"])
    clock.set((times.now() + timedelta(hours=7, minutes=1)).isoformat())
    async with seated(store, size=(80, 24)) as seat:
        await seat.sees("Needs you 1", "Show [/] or", "7h")
        await seat.press("a", *"Plain", "tab", "space")
        await advance(store, "portal-c")
        await shared.rest()
        await controls.ask(store, NAME, "Which port?", ["portal-b"])
        await seat.press("escape", "a")
        await seat.sees("Plain", "[ ]\xa0api-a", "[x]\xa0portal-b")
        await seat.press("tab", "right", "space", "enter")
        await seat.sees("Tick at least one member")
        await seat.press("space", "shift+tab", *" words", "enter")
        await seat.is_told("Decided for portal-b")
    initiative = (await shared.overview()).initiative
    [decision] = initiative.owner_decisions
    assert (decision.decision, decision.members) == ("Plain words", ("portal-b",))
    assert [it.members for it in initiative.open_questions] == [("api-a",), ("portal-b",)]


async def test_a_proposal_can_be_sent_back(shared):
    await shared.add()
    await shared.steer()
    async with seated(shared.store) as seat:
        await seat.press("a", "2", "enter")
        await seat.sees("say what is missing.")
        await seat.press(*"French", "enter")
        await seat.sees("Nothing needs you")
    initiative = (await shared.overview()).initiative
    assert initiative.owner_decisions[0].decision == "Not done yet: French"
    assert (initiative.completion_proposal, initiative.status) == (None, "active")
