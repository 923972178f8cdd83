"""The Traces screen."""

from engine.control.work import pacing
from foundry_tui.embedded_engine import EngineMode
from stores.work.items import Lane, State
from tests.foundry_tui.support_ledger import add, work_item
from tests.foundry_tui.support_seat import seated
from tests.support.waiting import eventually
from tests.support.world import WRITES_A_FILE


async def test_a_trace_grows_live_and_shows_payloads_and_output(store, world, repo):
    barrier = world.barrier()
    world.agent(f"{barrier}; {WRITES_A_FILE}; echo All done here")
    world.submit("--offline")
    async with seated(store, EngineMode.HOST) as seat:
        await eventually(barrier.is_reached)
        await seat.press("t")
        await seat.sees("▸ └ ● Execute Plan", "━", "agent_session_started")
        barrier.open()
        await seat.sees("✓ Execute Plan", "✓ Finalize Task")
        await seat.sees("All done here")
        await seat.press("f")
        await seat.sees("Events in order", "block_started")
        await seat.press("escape")
        await seat.sees("Needs you")


async def test_history_goes_by_day_and_project(store, world):
    for name in ("app", "lib"):
        world.register(name, path=str(world.root / name), branch="main")
    days = 24 * 60
    await add(
        store,
        work_item("Recent app work", State.LANDED, minutes_ago=3 * days),
        work_item("Old app work", State.LANDED, minutes_ago=40 * days),
        work_item("Oldest lib work", State.LANDED, project="lib", minutes_ago=90 * days),
    )
    async with seated(store) as seat:
        await seat.press("4")
        await seat.sees("Recent app work")
        await seat.press("left")
        await seat.sees("Old app work")
        await seat.press("/", "l", "tab", "backspace", "enter")
        await seat.sees("Oldest lib work")
        await seat.press("right")
        await seat.is_told("no later day")


async def test_the_stream_shows_events_as_they_happen(store):
    async with seated(store) as seat:
        await seat.press("4", "e")
        await pacing.pause(store, [Lane.CAMPAIGN])
        await seat.sees("pacing_paused", '"campaign"')
