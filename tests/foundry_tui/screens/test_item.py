"""The item view."""

from foundry_tui.embedded_engine import EngineMode
from stores.work.items import State
from tests.foundry_tui.support_ledger import add, add_session, says, uses, work_item
from tests.foundry_tui.support_seat import seated
from tests.support.waiting import eventually
from tests.support.world import DEFECT


async def running_with(store, lines):
    [item] = await add(store, work_item("Job", State.RUNNING))
    return await add_session(store, item, lines)


def append(path, text):
    with path.open("a") as file:
        file.write(text)


async def test_running_work_opens_on_its_transcript_and_follows_until_scrolled_back(store):
    path = await running_with(store, [says(f"Step {n}.") for n in range(100)])
    async with seated(store) as seat:
        await seat.press("enter")
        line = says("Step 100.")
        append(path, line[:20])
        await seat.settle()
        append(path, line[20:])
        await seat.sees("Step 100.", "following")
        await seat.press("pageup")
        before = seat.lines()[5:30]
        append(path, says("Step 101."))
        await seat.settle()
        assert seat.lines()[5:30] == before
        await seat.press("G")
        await seat.sees("Step 101.", "following")


async def test_tool_calls_are_folded_and_search_looks_inside_them(store):
    call = uses("Bash", 'one\ntwo\nthe "née" case\n', command="make check")
    await running_with(
        store, [says("A née up top."), call, *(says(f"Step {n}.") for n in range(99))]
    )
    async with seated(store) as seat:
        await seat.press("enter", "g")
        assert "▸ Bash make check" in seat.text()
        assert "two" not in seat.text()
        await seat.press("z")
        assert "two" in seat.text()
        await seat.press("z", "G", "/", *'"NÉE"', "enter")
        await seat.sees('the "née" case')
        await seat.press("/", *"step 7", "enter")
        await eventually(lambda: seat.screen.reader._match)
        await seat.press("n")
        await seat.sees("Step 70.")
        await seat.press("N")
        await seat.sees("Step 7.")
        await seat.press("/", *"absent", "enter")
        await seat.is_told("Nothing here matches")


async def test_the_diff_gates_review_and_events_of_a_real_run(store, world):
    noisy = {"name": "noisy", "command": "seq 20000; test ! -e 'my café'", "required": True}
    world.project("app", gates=[noisy], files={"old.txt": "kept\n" * 9, "notes.sql": "-- a\nb\n"})
    world.agent("seq 99 > 'my café'; mv old.txt renamed.txt; echo b > notes.sql", DEFECT)
    item = world.task(code=3)
    async with seated(store) as seat:
        await seat.press("d")
        await seat.sees("Files 3", "■ my café · +99 · new")
        await seat.press("]")
        await seat.sees("■ notes.sql · −1", "- -- a", "notes.sql · 2/3")
        await seat.press("o", "j", "enter")
        await seat.sees("renamed from old.txt", "renamed.txt · 3/3")
        await seat.press("tab", "/", *"10000", "enter")
        await seat.sees(" 10000 ", " 10001 ")
        await seat.press("tab")
        await seat.sees("✗ defect", DEFECT["diagnosis"])
        await seat.press("tab", "G")
        await seat.sees("work_item_settled")
        await seat.press("y")
        assert seat.app.clipboard == item["id"]
        await seat.press("b")
        assert seat.app.clipboard == item["preservation_ref"]


async def test_the_diff_of_running_work_is_what_it_has_done_so_far(store, world, repo):
    barrier = world.barrier()
    world.agent(f"echo halfway > draft.txt; {barrier}")
    world.submit("--offline")
    async with seated(store, EngineMode.HOST) as seat:
        await eventually(barrier.is_reached)
        await seat.press("d")
        await seat.sees("+ halfway")
