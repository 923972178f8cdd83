"""Campaigns and providers under Needs you."""

import pytest

from engine.control.campaigns import controls as campaigns
from engine.control.campaigns import missions
from engine.control.host import providers
from foundry_tui.embedded_engine import EngineMode
from stores.missions.campaigns import CampaignStatus
from stores.work.items import State
from tests.foundry_tui.support_campaigns import escalated, item_of, ran, save
from tests.foundry_tui.support_seat import seated
from tests.support.engine import finished, fresh
from tests.support.world import WRITES_A_FILE

pytestmark = pytest.mark.usefixtures("repo")


def asking(**fields):
    return escalated("it asks", "Which way?", ("Left", "Right"), **fields)


async def adopt(store):
    return await missions.mission(store, "adopt")


async def test_a_2_enter_decides_and_advances_and_its_cycle_is_not_listed_again(store):
    asks = asking(cycles_completed=1)
    await save(store, asks, item_of(asks, 1, "A cycle", State.NEEDS_DECISION))
    async with seated(store) as seat:
        await seat.sees("Needs you 1", "? adopt  Which way?")
        await seat.press("a", "2", "enter")
        await seat.sees("Nothing needs you", "Queued 1")
    campaign = (await adopt(store)).campaign
    assert (campaign.status, campaign.budget.max_cycles) == (CampaignStatus.ACTIVE, 3)
    assert [ruling.decision for ruling in campaign.owner_decisions] == ["Right"]


async def test_keys_typed_on_the_way_back_to_a_screen_act_on_fresh_rows(store):
    async with seated(store) as seat:
        await seat.press("4")
        await save(store, asking())
        await seat.press("1", "a", "2", "enter")
    assert (await adopt(store)).campaign.status is CampaignStatus.ACTIVE


async def test_with_nothing_asked_a_digit_is_the_cycles_to_add(store):
    await save(store, escalated("cycle budget exhausted", cycles_completed=3))
    async with seated(store) as seat:
        await seat.press("a", "4", "enter")
        await seat.is_told("adopt carries on, with 4 more cycles.")
    mission = await adopt(store)
    assert (mission.campaign.budget.max_cycles, mission.campaign.owner_decisions) == (7, ())
    assert mission.in_flight


async def test_a_spent_cap_asks_for_dollars_and_a_bad_amount_changes_nothing(store):
    asks = asking(budget={"max_cycles": 3, "max_usd": 4})
    await save(store, asks)
    cycle = item_of(asks, 1, "A cycle", State.LANDED)
    await store.db.transaction(lambda tx: ran(tx, cycle, "execution", 4.5))
    async with seated(store) as seat:
        await seat.press("a", "1")
        await seat.sees("Add dollars 2.00", "$4.50 of $4")
        await seat.press("tab", "tab", *"nan", "enter")
        await seat.sees("Add dollars: give an amount above 0", "▸ Add dollars")
        assert (await adopt(store)).campaign == asks
        await seat.press("ctrl+u", *"$3", "enter")
        await seat.is_told("with $3 more")
    assert (await adopt(store)).campaign.budget.max_usd == 7.5


async def test_an_answer_is_refused_once_the_question_has_gone(store):
    await save(store, asking())
    async with seated(store) as seat:
        await seat.press("a", "2", *"gently")
        await campaigns.decide(store, "adopt", "Left")
        await seat.press("enter")
        await seat.sees("has moved on", "gently")
    assert [ruling.decision for ruling in (await adopt(store)).campaign.owner_decisions] == ["Left"]


async def test_a_new_escalation_is_announced_found_by_the_filter_and_opens_its_mission(store):
    async with seated(store) as seat:
        await save(store, asking(name="first"), escalated("the gate is gone"))
        await seat.is_told("adopt needs you: the gate is gone")
        await seat.press("/", *"gate", "enter")
        await seat.sees("Needs you 1")
        await seat.press("enter")
        assert seat.screen.mission.campaign.name == "adopt"


async def test_a_lost_login_shows_once_and_its_work_waits_until_it_is_answered(store, world):
    world.project("other")
    world.agent("echo 'Please log in' >&2; exit 75")
    waiting = [world.submit("--offline", project=name) for name in ("app", "other", "app")]
    async with seated(store, EngineMode.HOST) as seat:
        await seat.sees("Needs you 1", "! scripted", "running 0/2")
        await seat.press("g", "k", "k", "g", "a", "1", "enter")
        assert len(await providers.current_outages(store)) == 1
        await seat.press("j")
        await seat.sees("○ Waiting", "provider scripted unavailable", "Please log in")
        first = seat.screen.row.item
        assert (await fresh(store, first)).parked

        world.agent(WRITES_A_FILE)
        await seat.press("k", "a", *"no words here", "enter")
        await seat.sees("Pick a choice by its digit.")
        await seat.press("2", "enter")
        await seat.sees("Nothing needs you")
        assert (await finished(store, first)).state is State.LANDED
        await seat.sees("Settled 3")
    assert [world.item(item)["state"] for item in waiting] == ["landed"] * 3
