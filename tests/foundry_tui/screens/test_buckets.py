"""A bucket on the Missions screen, and its unfinished units under Needs you."""

from engine.control.work import buckets
from engine.control.work.buckets import Bucket
from tests.foundry_tui.support_campaigns import campaign, save
from tests.foundry_tui.support_seat import seated
from tests.support.buckets import WRITES_ITS_FILE, script_units, write_units
from tests.support.engine import engine_running
from tests.support.world import DEFECT


async def test_missions_follows_a_bucket_and_can_end_it(world, repo, store):
    units, working = write_units(world.root / "units", 3), world.barrier()
    script_units(world, {2: f"{working}; {WRITES_ITS_FILE}"}, {1: DEFECT})
    await save(store, campaign())
    run = await buckets.start(store, Bucket.at(store, "app", units))
    async with engine_running(store), seated(store) as seat:
        await seat.sees("Needs you 1", "UNIT-01: Greet")
        await seat.press("2")
        await seat.sees("running 1/3", "in-progress", "UNIT-01  It drops the last", "Still open")
        await seat.press("s")
        await seat.is_told("That is for a campaign")
        await seat.press("h")
        await seat.sees("stopping 1/3")
        working.open()
        await seat.sees("halted 2/3", "1 merged", run.plan.branch)
        await seat.press("k")
        await seat.sees("Cycles", "s advances it")
        await seat.press("j", "enter", "enter")
        assert seat.selected == (await buckets.reread(store, run)).units[1].item.id
