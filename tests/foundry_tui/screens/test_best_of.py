"""A supervised task with two candidates, asked for and read by keys."""

from foundry_tui.embedded_engine import EngineMode
from tests.foundry_tui.support_seat import seated
from tests.stories.test_a_supervisor import GIVES_UP, answers
from tests.stories.test_best_of import rivals


async def test_the_form_asks_for_both_and_the_loser_and_its_advice_can_be_read(store, world, repo):
    working = world.barrier()
    rivals(world, other=f"{working}; touch better")
    world.agent(f'if [ -n "$BY" ]; then . "$scripts/by-$BY"; else {GIVES_UP}; fi')
    world.agent(supervise=answers("message"), choose={"choice": 2, "reason": "It is neater."})
    async with seated(store, EngineMode.HOST, size=(110, 34)) as seat:
        await seat.press("n")
        await seat.paste("Add a file")
        await seat.press(*["tab"] * 4, "right", "tab", "right", "tab", *"other")
        await seat.press("enter")
        await seat.sees("waiting for its 2 candidates", "candidate 2")
        working.open()
        await seat.sees("Nothing needs you", "chosen: It is neater.", "Landed")
        await seat.press("enter", ",", ",", "tab")
        await seat.sees("candidate 1", "Supervisor advised", "[b]shared[/b]", "giving up")
    assert repo.show("better") == ""
