"""Starting and steering campaigns."""

import pytest

from engine.control.campaigns import missions
from stores.missions.campaigns import CampaignStatus
from stores.work.items import State
from tests.foundry_tui.support_campaigns import campaign, item_of, save
from tests.foundry_tui.support_seat import seated

pytestmark = pytest.mark.usefixtures("repo")


async def adopt(store):
    return await missions.mission(store, "adopt")


async def test_a_bad_definition_names_its_field_saves_nothing_and_keeps_the_form(store):
    async with seated(store) as seat:
        await seat.press("2", "N", *"adopt", "enter")
        await seat.sees("✗ the campaign: mission")
        await seat.press("tab", "tab", *"Be good", "tab", "tab", *"ssh host true", "enter")
        await seat.sees("a required gate cannot use ssh")
        assert await missions.missions(store) == []
        await seat.press("ctrl+u", *"true", "tab", *"Unsure", "tab", "5", "tab", *"2.5")
        await seat.press("tab", "tab", "tab", "right", "enter")
        await seat.sees("Staged", "true  not run yet", "s advances it")
    mission = await adopt(store)
    saved = mission.campaign
    assert (saved.budget.max_cycles, saved.budget.max_usd, mission.items) == (5, 2.5, [])
    assert [it.statement or it.command for it in saved.done_evidence] == ["Be good", "true"]
    assert saved.escalation == ("Unsure",)


async def test_advance_pause_decide_resume_and_complete(store):
    await save(store, campaign())
    async with seated(store) as seat:
        await seat.press("2", "r")
        await seat.is_told("resume requires paused or escalated status")
        await seat.press("s")
        await seat.sees("Active", "Deciding what is next")
        await seat.press("h")
        await seat.sees("Paused")
        await seat.press("a", *"Keep grams", "enter", "r")
        await seat.sees("Active", "Keep grams")
        await seat.press("f", "enter")
        await seat.sees("reason")
        assert (await adopt(store)).campaign.status is CampaignStatus.ACTIVE
        await seat.press(*"It shipped", "enter")
        await seat.sees("Completed")
    ended = (await adopt(store)).campaign
    assert (ended.status, ended.status_reason) == (CampaignStatus.COMPLETED, "It shipped")


async def test_resuming_with_no_cycles_left_asks_for_more(store):
    await save(store, campaign(status=CampaignStatus.PAUSED, cycles_completed=3))
    async with seated(store) as seat:
        await seat.press("2", "r", "0", "enter")
        await seat.sees("Add cycles: give a whole number above 0.")
        await seat.press("backspace", "1", "enter")
    mission = await adopt(store)
    assert (mission.campaign.budget.max_cycles, bool(mission.in_flight)) == (4, True)


@pytest.mark.parametrize(
    ("keys", "left"), [([], State.QUEUED), (["tab", "right"], State.CANCELLED)]
)
async def test_cancelling_asks_what_becomes_of_the_cycle_in_flight(store, keys, left):
    active = campaign(status=CampaignStatus.ACTIVE, cycles_completed=1)
    await save(store, active, item_of(active, 1, "A cycle", State.QUEUED))
    async with seated(store) as seat:
        await seat.press("2", "c", *"Not needed", *keys, "enter")
    mission = await adopt(store)
    assert (mission.campaign.status, mission.cycles[0].state) == (CampaignStatus.CANCELLED, left)


async def test_the_selection_keeps_to_its_campaign_and_enter_opens_a_cycle(store):
    second = campaign(name="second", cycles_completed=1)
    cycle = item_of(second, 1, "A cycle", State.LANDED)
    await save(store, campaign(), second, cycle)
    async with seated(store) as seat:
        await seat.press("2", "j")
        await save(store, second.but(status=CampaignStatus.ACTIVE))
        await seat.sees("▸ ● second")
        await seat.press("enter", "enter")
        assert seat.selected == cycle.id
