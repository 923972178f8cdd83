"""Writing to an agent, and answering it, by keys."""

from foundry_tui.embedded_engine import EngineMode
from stores.work import items
from tests.foundry_tui.support_seat import seated
from tests.stories.test_telling import ASKS
from tests.support.engine import finished
from tests.support.repairs import by_attempt


async def test_a_question_is_answered_and_a_message_goes_from_sent_to_received(store, world, repo):
    first, second = world.barrier("first"), world.barrier("second")
    world.agent(by_attempt(f"echo Reading; {ASKS}; {first}", f"echo Writing; {second}", "touch a"))
    item_id = world.submit("--offline")
    async with seated(store, EngineMode.HOST, size=(80, 24)) as seat:
        await seat.sees("Needs you 1", "Keep the old format?", "It is still working.")
        await seat.press("a", "2", "enter")
        await seat.sees("Running 1", "Nothing needs you")
        await seat.press("enter")
        await seat.sees("It asked", "You answered  sent, not yet received", "Drop it")
        first.open()
        await seat.sees("Writing", "You answered  received")

        await seat.press("T", *"[b]No[/b] loop", "tab", "right", "enter")

        await seat.sees("You interrupted  received", "[b]No[/b] loop")
        await finished(store, await store.db.read(lambda tx: items.get(tx, item_id)))
        await seat.settle()
        await seat.press("T")
        await seat.is_told("has landed")
    assert repo.show("a") == ""
