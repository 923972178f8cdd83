"""The Schedule screen."""

import pytest

from engine.control.upkeep import sentinels
from foundry_tui.embedded_engine import EngineMode
from tests.foundry_tui.support_seat import seated
from tests.support.waiting import eventually


@pytest.fixture
async def only_hello(store):
    for seed in store.sentinels.read().seeded().sentinels:
        await sentinels.remove(store, seed.name)
    await sentinels.add(store, "[b]hello", "0 0 29 2 *", "greeting_requested", "system", {})


async def test_switching_a_sentinel_off_and_running_it_by_hand(store, world, only_hello):
    async with seated(store, EngineMode.HOST) as seat:
        await seat.press("5")
        await seat.sees("Nothing will fire after you quit", "next [b]hello 29 Feb 00:00")
        await seat.press("space")
        await seat.sees("never, while it is off")
        await eventually(lambda: "next [b]hello" not in seat.text())
        assert not store.sentinels.read().get("[b]hello").enabled
        await seat.press("r", "n", "r", "y")
        await seat.sees("✓ succeeded", "(run by hand)")
    assert len(world.events("greeting_requested")) == 1


async def test_a_headless_engine_needs_no_warning_and_a_broken_edit_is_shown(
    store, world, only_hello
):
    world.engine()
    async with seated(store, EngineMode.HOST) as seat:
        await seat.press("5")
        await seat.sees("carries on after you quit")
        store.home.sentinels.write_text(store.home.sentinels.read_text().replace("29 2", "30 2"))
        await seat.sees("that day never comes")
        await eventually(lambda: seat.screen.sentinels.selected is None)  # The header may be first.
        await seat.press("r")
        await seat.is_told("that day never comes")
