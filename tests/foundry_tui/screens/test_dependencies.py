"""Drift, holds and advisories, from Projects."""

from foundry_tui.embedded_engine import EngineMode
from tests.foundry_tui.support_seat import seated
from tests.support.dependencies import advisory, record_scan
from tests.support.manifests import holds_file, npm_project

LOCKED = dict.fromkeys(("small", "held", "big"), ("^1.0.0", "1.0.0"))
HOLD = {"package": "held", "max": "1.0", "reason": "the [b]plugin[/b] needs it"}


async def test_a_proposed_major_becomes_a_task_once(store, world, registry):
    registry.npm("small", "1.0.0", "1.1.0")
    registry.npm("held", "1.0.0", "1.1.0")
    registry.npm("big", "1.0.0", "2.0.0")
    world.project("app", npm_project(**LOCKED) | holds_file(HOLD))
    world.agent(str(world.barrier()))
    await record_scan(store, "app", advisory("small", "1.0.0", "1.1.0"))
    async with seated(store, EngineMode.HOST) as seat:
        await seat.press("3")
        await seat.sees("never checked", "1 live")
        await seat.press("d", "r")
        await seat.sees("3 of 3 outdated", "fixed by small 1.1.0", "the [b]plugin[/b] needs it")
        await seat.press("g", "u")
        await seat.is_told("Only a major becomes a task")
        await seat.press("j")
        await seat.press("u", "y")
        await seat.sees("deduped")
        await seat.press("u", "y")
        await seat.is_told("is this upgrade")
    [item] = map(world.item, world.query("SELECT id FROM items WHERE NOT section = 'settled'"))
    assert item["objective"].startswith("Upgrade big from 1.0.0 to 2.0.0 in app")
