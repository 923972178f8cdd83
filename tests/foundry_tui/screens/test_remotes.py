"""The remote in the control centre."""

from engine.control.work.tasks import NewTask, submit_task
from tests.foundry_tui.support_seat import seated
from tests.support.engine import run_until_idle
from tests.support.waiting import eventually


async def test_the_add_form_offers_the_detected_remote_and_the_edit_form_clears_it(store, world):
    repo = world.repository("tool")
    repo.git("remote", "rename", "origin", "forge")
    world.with_built_in_sentinels()
    async with seated(store) as seat:
        await seat.press("3", "A")
        await seat.paste(str(repo.path))
        await seat.sees("forge (detected)")
        await seat.press("enter")
        await seat.sees("Raise max_running")
        await seat.press("n")
        await seat.sees("pays for an agent run", "Turn off daily-commit-digest")
        await seat.press("y")
        await seat.sees("Trunk follows the remote forge.")
        assert not store.sentinels.read().get("ops-digest").enabled
        assert store.registry.read().get("tool").remote == "forge"
        await seat.press("escape", "e", *["up"] * 7, "ctrl+u", "enter")
        await eventually(lambda: store.registry.read().get("tool").remote is None)


async def test_the_badge_goes_after_a_push_by_hand(store, repo):
    await submit_task(store, NewTask("app", "Add a file"))
    await run_until_idle(store)
    async with seated(store) as seat:
        await seat.sees("not pushed")
        repo.git("push", "origin", "main")
        await eventually(lambda: "not pushed" not in "".join(seat.lines()))
