"""The Work screen: what it lists, and what its keys do to the store."""

import pytest

from engine.control.work import item_controls, queue
from engine.control.work.actions import Action
from foundry_tui.embedded_engine import EngineMode
from foundry_tui.screens.work.applying import CALLS
from stores.work.items import DRY_RUN, Section, State
from tests.foundry_tui.support_ledger import add, change, work_item
from tests.foundry_tui.support_pieces import DIAGNOSIS, NOTE, set_up_pieces
from tests.foundry_tui.support_seat import seated
from tests.support.engine import finished, fresh
from tests.support.waiting import eventually
from tests.support.world import COMPLETE, DEFECT, WRITES_A_FILE


async def only(store, section):
    async def one():
        return (await queue.overview(store, {section: None}))[section]

    [row] = await eventually(one, f"an item to be {section}")
    return row.item


async def test_a_typed_task_is_seen_through_to_trunk(store, world, repo):
    barrier = world.barrier()
    world.agent(f"echo Looking around; {barrier}; {WRITES_A_FILE}")
    async with seated(store, EngineMode.HOST) as seat:
        # Every letter of this is also a command on the screen behind the form.
        await seat.press("n", *"quash all clutter", "enter")
        await seat.sees("engine here", "running 1/2", "execution by scripted", "Looking around")
        barrier.open()
        item = await finished(store, await only(store, Section.SETTLED))
        await seat.sees("Settled 1 · 1 new", "new not pushed")
        assert seat.selected == item.id
    assert (item.objective, item.state) == ("quash all clutter", State.LANDED)
    assert f"{item.id}.txt" in repo.files()


async def test_a_dry_run_does_not_pass_for_a_landing(store, repo):
    await add(store, work_item("Make a release", State.LANDED, reason=DRY_RUN))
    async with seated(store) as seat:
        await seat.sees("Make a release", "dry run")


async def test_a_refused_task_keeps_its_form_and_its_words(store, repo):
    async with seated(store) as seat:
        await seat.press("n", *"Tidy", "shift+tab", *"soon", "enter")
        await seat.sees("'soon' is neither a duration")
        await seat.press("escape", "n", "shift+tab", *"2h", "shift+tab", "right", "enter")
        item = await only(store, Section.QUEUED)
    assert (item.objective, item.not_before is not None) == ("Tidy", True)


async def test_controls_act_on_every_marked_item_and_cancelling_asks_first(store, repo):
    *both, other = await add(
        store, *(work_item(f"Job {n}", State.QUEUED, minutes_ago=9 - n) for n in range(3))
    )

    async def states():
        return [(await fresh(store, item)).state for item in (*both, other)]

    async with seated(store) as seat:
        await seat.press("space", "space", "h")
        await seat.is_told("Held 2 items")
        assert await states() == [State.HELD, State.HELD, State.QUEUED]
        await seat.press("g", "u")
        await seat.is_told("Released")
        await seat.press("c", "n")
        assert await states() == [State.QUEUED, State.HELD, State.QUEUED]
        await seat.press("c", "y")
        await seat.is_told("Cancelled")
        assert await states() == [State.CANCELLED, State.HELD, State.QUEUED]
        await eventually(lambda: seat.selected == both[1].id, "the selection to move on")


async def test_the_selection_moves_on_though_a_reload_overtakes_the_control(store, monkeypatch):
    _, second = await add(
        store, *(work_item(f"Job {n}", State.QUEUED, minutes_ago=9 - n) for n in range(2))
    )
    cancel = CALLS[Action.CANCEL]

    async def overtaken(*arguments):
        await cancel(*arguments)
        await work.reload.now()

    monkeypatch.setitem(CALLS, Action.CANCEL, overtaken)
    async with seated(store) as seat:
        work = seat.screen
        await seat.press("c", "y")
        await seat.is_told("Cancelled")
        assert seat.selected == second.id


@pytest.mark.parametrize(
    ("key", "why"),
    [
        ("a", "decide needs a question"),
        ("s", "You can hold or cancel it"),
        ("!", "has no worktree"),
    ],
)
async def test_a_key_that_does_not_apply_says_why(store, key, why):
    [item] = await add(store, work_item("Wait", State.QUEUED))
    async with seated(store) as seat:
        await seat.press(key)
        await seat.is_told(why)
    assert await fresh(store, item) == item


async def test_closing_needs_a_reason_and_moves_on_to_what_else_needs_you(store):
    first, second = await add(
        store, *(work_item(f"Job {n}", State.FAILED, minutes_ago=n) for n in range(2))
    )
    async with seated(store) as seat:
        await seat.press("x", "enter")
        await seat.sees("Closing needs a reason")
        await seat.press(*"Done by hand", "enter")
        assert seat.selected == second.id
    closed = await fresh(store, first)
    assert (closed.state, closed.reason) == (State.CANCELLED, "Done by hand")


async def test_stop_resume_land_and_revert(store, world, repo):
    barrier = world.barrier()
    world.agent(f"echo work > work.txt; {barrier}")
    world.submit("--offline")
    async with seated(store, EngineMode.HOST) as seat:
        await eventually(barrier.is_reached)
        await seat.settle()
        await seat.press("s", "y")
        await finished(store, await only(store, Section.SETTLED))
        barrier.open()
        world.agent("echo more >> work.txt", DEFECT)
        await seat.settle()
        await seat.press("r", *"Carry on", "enter")
        resumed = await finished(store, await only(store, Section.OPEN))
        assert "Carry on" in world.prompt(resumed.id)
        await seat.settle()
        await seat.press("k", "k", "l", "y")
        await eventually(lambda: "work.txt" in repo.files())
        await finished(store, (await queue.detail(store, resumed.id)).row.follow_up)
        await seat.press("/", *"landed on main", "enter", "g")
        world.agent(review=COMPLETE)
        while seat.screen.obstacle("control('revert')"):
            await seat.press("j")
        await seat.press("v", *"Too soon", "enter")
        await eventually(lambda: "work.txt" not in repo.files())


async def test_the_filter_and_scrolling_reach_the_whole_history(store):
    history = await add(
        store, *(work_item(f"Job {n}.", State.LANDED, minutes_ago=n) for n in range(250))
    )
    async with seated(store) as seat:
        await seat.press("/", *"job 249.", "enter")
        assert seat.selected == history[249].id
        await seat.press("escape")
        await seat.sees("Settled 250")
        for _ in range(3):
            await seat.press("G")
        assert seat.selected == history[249].id


async def test_selection_and_scroll_hold_still_while_rows_change(store):
    history = await add(
        store, *(work_item(f"Job {n}.", State.LANDED, minutes_ago=n + 1) for n in range(60))
    )
    async with seated(store) as seat:
        await seat.press(*"j" * 40, *"k" * 5)
        before = seat.line_of("▸")
        await add(store, work_item("Newer", State.LANDED), work_item("Asks", State.NEEDS_DECISION))
        await change(store, history[2], state=State.QUEUED)
        await change(store, history[37], state=State.RUNNING)
        await seat.sees("Needs you 1", "Queued 1", "Running 1")
        assert (seat.selected, seat.line_of("▸")) == (history[35].id, before)


async def test_only_landings_since_the_last_visit_are_new(store):
    def landing(name, pushed):
        return work_item(name, State.LANDED, landed_commit="abc", pushed=pushed)

    async with seated(store) as seat:
        await add(store, landing("Seen", True))
        await seat.app.action_quit()
    await add(store, landing("Unseen", False))
    async with seated(store) as seat:
        lines = [line[:63] for line in seat.lines()]
        assert "new not pushed" in next(line for line in lines if "Unseen" in line)
        assert "new" not in next(line for line in lines if "Seen" in line)


async def test_a_narrow_terminal_shows_one_side_at_a_time(store):
    await add(store, work_item("Job", State.FAILED, reason="The disk was full"))
    async with seated(store, size=(50, 24)) as seat:
        assert "The disk was full" not in seat.text()
        await seat.press("tab")
        assert "The disk was full" in seat.text()
        assert "Needs you" not in seat.text()
        await seat.press("escape")
        assert "Needs you" in seat.text()


async def test_a_piece_is_found_by_its_note_and_closed_as_one(store):
    await set_up_pieces(store)
    async with seated(store) as seat:
        await seat.sees("Needs you 4", "review found a defect", "repair 1 of 2", "Reverted")
        assert seat.lines()[-1].strip().startswith("r Resume")
        await seat.press("/", *"pad with tabs", "enter")
        await seat.sees("Needs you 1", "Skip empty import records")
        piece = seat.screen.row.piece
        await seat.press("x", *"Not wanted", "enter")
        await seat.sees("Settled 1")
    assert [(await fresh(store, item)).state for item in piece] == [State.CANCELLED] * 2


async def test_landing_over_a_defect_shows_it_and_the_row_moves_on_as_one(store):
    await set_up_pieces(store)
    async with seated(store) as seat:
        await seat.press("l")
        await seat.sees("This lands over a defect:", DIAGNOSIS)
        await seat.press("y")
        await seat.sees("Needs you 3", "Queued 1")
        assert "This lands over" not in seat.text()


async def test_a_setback_is_what_is_resumed_and_the_earlier_work_is_what_is_landed(store, world):
    await set_up_pieces(store)
    async with seated(store) as seat:
        await seat.press("j")
        work, setback = seat.screen.row.piece
        await seat.press("l", "y")
        landing = await only(store, Section.QUEUED)
        await item_controls.cancel(store, [landing.id])
        await seat.press("/", *"grams", "enter")
        await seat.sees("Needs you 1", "conflict")
        await seat.press("r", "enter")
        resumed = await only(store, Section.QUEUED)
    assert (landing.resumes, resumed.resumes) == (work.id, setback.id)


async def test_the_item_screen_steps_through_every_attempt(store):
    await set_up_pieces(store)
    async with seated(store) as seat:
        await seat.press("enter")
        await seat.sees(f"You: {NOTE}", "attempt 2 · after red gates · $0.21")
        await seat.press("d")
        await seat.sees("continue  # blank")
        await seat.press(",", ",")
        await seat.sees("attempt 1 of 2", "pass")
        await seat.press("x")
        await seat.is_told("This is part of its history.")
        await seat.press(",")
        await seat.is_told("Nothing was tried before this.")
        await seat.press(".", ".")
        await seat.sees("continue  # blank")


async def test_a_key_mends_a_red_trunk_and_the_work_that_waited_lands(store, world, repo):
    repo.commit({"broken": ""})
    world.register("app", repairs=1)
    async with seated(store, EngineMode.HOST) as seat:
        await seat.press("n", *"Add a file", "enter")
        item = await finished(store, await only(store, Section.OPEN))
        await seat.sees("red on main too", "m Mend")
        world.agent("rm broken")
        await seat.press("m", "y")
        await eventually(lambda: f"{item.id}.txt" in repo.files())
