"""The pacing dialog."""

from engine.control.work import pacing
from stores.work.items import Lane, State
from tests.foundry_tui.support_ledger import add, change, work_item
from tests.foundry_tui.support_seat import seated


async def test_lanes_pause_and_resume_and_waiting_items_say_why(store):
    await add(store, work_item("Job", State.QUEUED))
    async with seated(store) as seat:
        await seat.press("p", "space", "j", "j", "space")
        assert (await pacing.slots(store)).paused_lanes == (Lane.INTERACTIVE, Lane.MAINTENANCE)
        await seat.sees("lane paused")
        await seat.press("g", "space", "escape")
        await seat.sees("maintenance paused")
        await seat.press("p", "r")
        assert (await pacing.slots(store)).paused_lanes == ()


async def test_the_cap_changes_but_not_below_one(store):
    async with seated(store) as seat:
        await seat.press("p", "+", "+")
        assert store.pacing.read().max_running == 4
        await seat.press(*"----")
        await seat.is_told("At least one item")
        assert store.pacing.read().max_running == 1


async def test_draining_shows_its_progress(store):
    running = await add(store, *(work_item(name, State.RUNNING, project=name) for name in "ab"))
    async with seated(store) as seat:
        await seat.press("p", "d")
        assert (await pacing.slots(store)).paused_lanes == tuple(Lane)
        for item, progress in zip(running, ["0 of 2 done", "1 of 2 done"], strict=True):
            await seat.sees(progress)
            await change(store, item, state=State.LANDED, execution_completed=True)
        await seat.sees("Drained")
