"""The keys that reword, move up, ask about and follow up work, and start workflows and buckets."""

from tests.foundry_tui.support_seat import seated
from tests.support.buckets import write_units
from tests.support.engine import engine_running
from tests.support.workflows import declare, tool


async def test_queued_work_is_reworded_and_moved_up(world, repo, store):
    first, second = (world.submit("--offline", objective=it) for it in ("First", "Secnod"))
    async with seated(store, size=(80, 24)) as seat:
        await seat.press("i")
        await seat.is_told("“First” has not started")
        await seat.press("j", "e", *["backspace"] * 3, *"ond", "enter")
        await seat.is_told("Reworded “Second”.")
        await seat.press("K")
        await seat.is_told("Moved “Second” up.")
        await seat.settle()
        assert [row.item.id for row in seat.screen.sections.rows] == [second, first]

        await seat.press("e", *" thoughts")
        world.foundry("queue", "cancel", second, "--offline")
        await seat.press("enter")
        await seat.sees("Second thoughts", "is cancelled")
    assert world.item(second)["objective"] == "Second"


async def test_landed_work_is_asked_about_and_followed_up(world, repo, store):
    world.agent(answer="echo 'Because [b]of the cache.'")
    landed = world.task()["id"]
    world.quiet()
    async with seated(store) as seat:
        await seat.press("d", "i", *"Why?", "enter", "escape")
        await seat.sees(f"You asked {landed}.txt:1: Why?", "An agent is reading")
        async with engine_running(store):
            await seat.sees("Answer    Because [b]of the cache.")
            await seat.is_told("About “Add a file”: Because")
        await seat.press("f", *"Test it", "enter")
        await seat.is_told("Queued “Test it” in app.")
        assert [row.item.builds_on for row in seat.screen.sections.rows] == [landed, None]


async def test_a_workflow_and_a_bucket_start_from_their_forms(world, repo, store):
    declare(world.home, {"greet": tool("true")}, vars={"loudly": True, "who": None})
    units = write_units(world.root / "units", 2)
    async with seated(store, size=(80, 24)) as seat:
        await seat.press("W", "enter", "enter")
        await seat.sees("Run flow on app", "needs a value for who")
        await seat.press(*"Ada", "enter")
        await seat.is_told("Queued “")
        await seat.press("U")
        await seat.paste(str(world.root))
        await seat.press("enter")
        await seat.sees("No file in")
        await seat.press(*f"/{units.name}", "up", *"20270105", "enter")
        await seat.is_told("Running 2 units onto foundry/app-20270105")
    [requested] = world.events("workflow_requested")
    assert requested["payload"]["vars"] == {"who": "Ada"}
