"""A merge queue, and changes that touch the same files, on the screen and to whoever waits."""

from pathlib import Path

from engine.change import workspace
from engine.control.activity import feed
from engine.control.work import overlaps, queue
from engine.control.work.merge_queue import Named, QueuedChange
from stores.work.items import Section, State
from stores.work.merge_queue import EntryState
from tests.foundry_tui.support_ledger import change
from tests.foundry_tui.support_merge_queue import set_up_merge_queue
from tests.foundry_tui.support_seat import seated
from tests.support.repo import Repo


async def running(store):
    rows = (await queue.overview(store, {Section.RUNNING: None}))[Section.RUNNING]
    return {row.objective: row.item for row in rows}


async def test_the_marks_follow_what_an_agent_has_written_so_far(store):
    await set_up_merge_queue(store)
    worktree = Repo(Path.home() / "worktree")
    async with seated(store) as seat:
        await seat.press(*"jjjjj")
        await seat.sees("⇄ Skip empty records  importer.py", "⇄ #2 failed", "  #4 passed")

        (worktree.path / "importer.py").unlink()
        worktree.write({"README.md": "Gzipped files are read too."})
        await seat.sees("⇄ Document exit codes  README.md", "  #2 failed", "⇄ #4 passed")
    assert worktree.status() == " M README.md"


async def test_git_is_not_asked_about_an_item_that_runs_alone(store, monkeypatch):
    await set_up_merge_queue(store)
    items = await running(store)
    alone = items.pop("Read gzipped files")
    for item in items.values():
        await change(store, item, state=State.LANDED, execution_completed=True, merge_queue=None)
    monkeypatch.delattr(workspace, "repository_of")

    assert await overlaps.OverlapFinder(store).among([alone]) == {}


async def test_a_drain_waits_for_the_merge_queue_though_that_holds_no_slot(store):
    await set_up_merge_queue(store)
    writing = (await running(store))["Read gzipped files"]
    async with seated(store) as seat:
        await seat.sees("running 1/3 + 4 merging")
        await seat.press("p", "d")
        await change(store, writing, state=State.LANDED, execution_completed=True)
        await seat.sees("1 of 5 done", "Running 0 of at most 3, and 4 merging")


async def test_whoever_waits_for_a_task_is_told_its_place(store):
    await set_up_merge_queue(store)
    item = (await running(store))["Print a summary"]
    reports = feed.follow(store, item.root_event_id, start_engine=False)

    progress = await anext(reports)

    await reports.aclose()
    assert progress.activity == "merge queue #3, gating on trunk + Add --quiet (gates 2/2: test)"


def test_a_long_line_ahead_is_counted_instead_of_named():
    ahead = tuple(Named(id=name, objective=f"Change {name}") for name in "abcd")
    entry = QueuedChange(id="e", objective="", position=5, state=EntryState.PASSED, gated_on=ahead)
    assert entry.progress == "passed on trunk + 4 changes, up to Change d"
