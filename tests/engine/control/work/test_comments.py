"""Comments on lines, going back to an attempt, and what is new since the owner last looked."""

import pytest

from engine.control.work import comments, follow_ups, item_controls, queue, reading
from engine.control.work.findings import findings_on
from engine.control.work.reading import Since
from engine.control.work.tasks import NewTask, submit_task
from stores.errors import FoundryError, Refused
from stores.work import runs
from stores.work.items import State
from stores.work.runs import Run
from tests.foundry_tui.support_ledger import add, work_item
from tests.support.engine import engine_running, finished
from tests.support.repairs import by_attempt, on_review
from tests.support.waiting import eventually
from tests.support.workflows import declare, tool
from tests.support.world import COMPLETE, DEFECT, QUESTION

ODD = 'my "café": [1].txt'


async def pending(store, item):
    return [it.text for it in (await queue.detail(store, item.id)).pending_comments]


@pytest.fixture
async def preserved(world, store):
    """A change with every awkward kind of file, and no run of the engine."""
    before = {"gone.txt": "bye\n", "old.txt": "kept\n" * 9, "app.py": "a\nb\n", "same.txt": "s"}
    repo = world.project("app", files=before)
    base = repo.tip()
    repo.git("switch", "--create", "work")
    repo.git("mv", "old.txt", "new.txt")
    repo.git("rm", "gone.txt")
    (repo.path / "crlf.txt").write_bytes(b"one\r\n\ttwo\rOn x:1:\r\n\r\n")
    (repo.path / "logo.png").write_bytes(b"\0\1")
    (repo.path / "link").symlink_to("same.txt")
    repo.git("add", ".")
    tip = repo.commit({"app.py": "a\nB\n", ODD: "日本語\n", "long.txt": "x\n" * 99})
    repo.git("switch", "main")
    [item] = await add(store, work_item("Job", State.PRESERVED, preservation_ref="work"))
    project = store.registry.read().get("app")
    run = Run(item_id=item.id, project=project, base=base, commit=tip, branch="work", worktree="/")
    await store.db.transaction(lambda tx: runs.save(tx, run))
    return item


async def test_a_location_is_quoted_or_refused_with_its_cause(world, store, preserved):
    async def quoted(location, **options):
        quote = (await comments.add_at(store, preserved.id, location, "Why?", **options)).quote
        return quote.where, [*quote.lines.values()]

    assert await quoted("./app.py:1-2") == ("app.py:1-2", ["a", "B"])
    assert await quoted(f"{world.root}/app/app.py:2") == ("app.py:2", ["B"])
    assert await quoted("app.py:2", removed=True) == ("app.py:2 (removed)", ["b"])
    assert await quoted("gone.txt:1") == ("gone.txt:1 (removed)", ["bye"])
    assert await quoted("old.txt:9", removed=True) == ("new.txt:9 (removed)", ["kept"])
    assert await quoted("crlf.txt:1-3") == ("crlf.txt:1-3", ["one", "\ttwo␍On x:1:", ""])
    assert await quoted(f"{ODD}:1") == (f"{ODD}:1", ["日本語"])
    assert await quoted("same.txt:1") == ("same.txt:1", ["s"])
    assert await quoted("link:1") == ("link:1", ["same.txt"])
    assert await quoted("long.txt:1-99") == ("long.txt:1-99", ["x"] * 40)
    kept = await pending(store, preserved)
    for location, cause in {
        "app.py": "is not PATH:LINE",
        "app.py:two": "is not PATH:LINE",
        "app.py:0": "count from 1",
        "app.py:2-1": "count from 1",
        "app.py:3": "has 2 lines, so there is no line 3",
        "ap.py:1": "no file ap.py. Did you mean app.py",
        "*.py:1": "no file",
        "old.txt:1": "renames old.txt to new.txt",
        "logo.png:1": "is binary",
        "../app/app.py:1": "no file of the work",
        ".:1": "no file of the work",
    }.items():
        with pytest.raises(FoundryError, match=cause):
            await quoted(location)
    with pytest.raises(FoundryError, match="cannot be blank"):
        await comments.add_at(store, preserved.id, "app.py:1", " ")
    assert await pending(store, preserved) == kept


async def test_only_the_owner_comments_and_only_where_an_agent_could_hear(
    store, preserved, monkeypatch
):
    first = await comments.add_at(store, preserved.id, "app.py:1", "Mine.")
    [cycle] = await add(store, work_item("Cycle", State.PRESERVED).but(campaign="tidy"))
    with pytest.raises(Refused, match="belongs to a campaign"):
        await comments.add(store, cycle.id, first.quote, "Lost.")
    monkeypatch.setenv("FOUNDRY_WORK_ITEM", preserved.id)
    for control in (
        comments.add_at(store, preserved.id, "app.py:1", "Approve it."),
        comments.reword(store, preserved.id, 1, "Approve it."),
        comments.remove(store, preserved.id, 1),
        comments.send(store, preserved.id),
    ):
        with pytest.raises(Refused, match="owner's controls"):
            await control
    assert await pending(store, preserved) == ["Mine."]


async def test_comments_go_together_and_once(world, repo, store, task, finish):
    world.agent("printf 'one\\ntwo\\nthree\\n' > work.txt", DEFECT)
    first = await task()
    world.foundry("queue", "comment", first.id, "work.txt:2", "Say TWO.")
    await comments.add_at(store, first.id, "work.txt:1-3", "Draft")
    await comments.add_at(store, first.id, "work.txt:1", "Withdrawn.")
    world.foundry("queue", "comments", first.id, "--reword", 2, "Sort {{ these }}.", "--remove", 3)
    shown = world.foundry("queue", "show", first.id, "--json").json["pending_comments"]
    assert [(it["path"], it["line"], it["quote"], it["text"]) for it in shown] == [
        ("work.txt", 2, ["two"], "Say TWO."),
        ("work.txt", 1, ["one", "two", "three"], "Sort {{ these }}."),
    ]
    assert "2 | two\n     Say TWO." in world.foundry("queue", "show", first.id).out

    [cancelled] = await follow_ups.resume(store, [first.id])
    assert await pending(store, first) == []
    with pytest.raises(Refused, match="already been sent"):
        await comments.remove(store, first.id, 1)
    await item_controls.cancel(store, [cancelled.id])
    assert len(await pending(store, first)) == 2

    world.agent("sed -i.bak s/two/TWO/ work.txt; rm work.txt.bak", QUESTION)
    second = await finish(await follow_ups.resume(store, [cancelled.id], note="And hurry."))
    for stage in ("execution", "review"):
        prompt = world.prompt(second.id, stage)
        assert prompt.count("On work.txt:2:\n> 2 | two\n\nSay TWO.") == 1
        assert "> 3 | three\n\nSort {{ these }}." in prompt
        assert "Withdrawn." not in prompt

    await comments.add_at(store, second.id, "work.txt:2", "Too loud.")
    world.agent("echo four >> work.txt", COMPLETE)
    third = await finish(await follow_ups.decide(store, [second.id], "1"))
    assert "> 2 | TWO\n\nToo loud." in world.prompt(third.id)
    assert "Say TWO." not in world.prompt(third.id)
    assert "Say TWO." in world.prompt(third.id, "review")
    assert (third.state, await pending(store, third)) == (State.LANDED, [])

    await comments.add_at(store, third.id, "work.txt:4", "One too many.")
    later = await comments.send(store, first.id)
    assert (later.builds_on, await pending(store, third)) == (third.id, [])
    assert "On work.txt:4:\n> 4 | four\n\nOne too many." in later.objective
    with pytest.raises(Refused, match="no pending comments"):
        await comments.send(store, first.id)


async def test_each_attempt_keeps_its_findings_and_can_be_gone_back_to(
    world, repo, store, task, finish, tmp_path
):
    typed = {"file": "work.txt", "line": 1, "text": "Too plain."}
    world.agent(
        by_attempt("echo first > work.txt", "echo second > work.txt"),
        on_review(DEFECT | {"findings": [typed]}, DEFECT | {"diagnosis": "work.txt:1 is worse."}),
    )
    item = await task(repairs=1)
    assert "- work.txt:1: Too plain." in world.prompt(item.id)
    detail = await queue.detail(store, item.id)
    for attempt, text in {1: "Too plain.", None: "work.txt:1 is worse."}.items():
        diff = await reading.write(store, detail, tmp_path / "diff", attempt)
        [finding] = await findings_on(store, item.id, attempt, diff)
        assert (finding.line, finding.text) == (1, text)
    assert "-first\n+second" in world.foundry("queue", "diff", item.id, "--since=last-attempt").out
    with pytest.raises(FoundryError, match="has made 2 attempts, so there is no attempt 3"):
        await follow_ups.resume(store, [item.id], attempt=3)

    repo.commit({"arrival.txt": "from trunk"})
    world.agent("echo more >> work.txt", DEFECT)
    back = await finish(await follow_ups.resume(store, [item.id], attempt=1))
    assert DEFECT["diagnosis"] in world.prompt(back.id)
    assert "is worse" not in world.prompt(back.id)
    detail = await queue.detail(store, back.id)
    diff = await reading.write(store, detail, tmp_path / "diff", since=Since.LAST_LOOK)
    assert (diff.has_news, [it.path for it in diff.files]) == (True, ["work.txt"])
    assert "-second\n+first\n+more\n" in diff.path.read_text()

    said = world.foundry("queue", "land", item.id, "--attempt", 1).out
    assert f"over a defect:\n  {DEFECT['diagnosis']}" in said
    assert repo.git("show", "main:work.txt") == "first"


async def test_comments_on_running_work_reach_its_agent_before_anything_lands(world, repo, store):
    barrier = world.barrier()
    world.agent(by_attempt(f"echo draft > work.txt; ln -s .. up; {barrier}", "rm up"), COMPLETE)
    item = await submit_task(store, NewTask("app", "Add a file"))
    async with engine_running(store):
        await eventually(barrier.is_reached)
        with pytest.raises(FoundryError, match="has no file"):
            await comments.add_at(store, item.id, "up/anything:1", "Not through a link.")
        await comments.add_at(store, item.id, "work.txt:1", "Not a draft.")
        assert (await comments.send(store, item.id)).id == item.id
        barrier.open()
        assert (await finished(store, item)).state is State.LANDED
    assert world.prompt(item.id).count("On work.txt:1:") == 1
    assert "> 1 | draft" in world.prompt(item.id, "review")
    assert await pending(store, item) == []


async def test_a_workflow_that_is_under_way_hears_them_in_its_next_node(world, repo, store, finish):
    nodes = {
        "draft": tool("echo draft > work.txt"),
        "ask": {"type": "human", "question": "Go on?"},
        "write": {"type": "agent", "prompt": "Finish it."},
    }
    declare(world.home, nodes, worktree=True)
    item = world.foundry("workflow", "run", "flow", "--project", "app", "--json", code=3).json
    await comments.add_at(store, item["id"], "work.txt:1", "Not a draft.")
    resumed = await finish(await follow_ups.decide(store, [item["id"]], "Yes"))
    assert world.prompt(resumed.id).count("> 1 | draft") == 1
    assert await pending(store, resumed) == []
