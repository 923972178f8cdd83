"""Branches of several nodes, and branches that edit in worktrees of their own."""

import pytest

from engine.control.work import item_controls, workflows
from stores.work.items import State
from stores.work.workflow_runs import WorkflowBudget
from tests.support.campaigns import in_turn, says
from tests.support.engine import engine_running, finished
from tests.support.waiting import eventually
from tests.support.workflows import declare, edge, tool

ITEM = {"ITEM": "{{ item }}"}


def each(over, head, **more):
    return {"type": "fan_out", "over": over, "each": head, **more}


async def test_each_branch_loops_by_itself_and_a_resume_repeats_no_node(
    home, world, run, resume, outputs, tally
):
    so_far = "(outputs.count.n if outputs.count is defined else 0)"
    nodes = {
        "all": each([1, 2, 5], "count"),
        "count": {"type": "compute", "values": {"n": f"{so_far} + 1"}},
        "note": tally.tool("$ITEM", env=ITEM),
        "last": {"type": "compute", "values": {"x": "1 / (item - vars.bad)"}},
    }
    edges = [
        edge("all", "done"),
        edge("count", "note"),
        edge("note", "last", when="outputs.count.n == item"),
        edge("note", "count", max=2),
        edge("note", "fail"),
        edge("last", "done"),
    ]
    declare(home, nodes, edges, vars={"bad": 2})
    item = await run()
    assert item.reason.startswith("all: 2: last: division by zero")
    said = (await outputs(await resume(item, given={"bad": "0"})))["all"]
    assert [it["outputs"]["count"]["n"] for it in said["results"]] == [1, 2, 3]
    assert (said["ok"], said["failed"], sorted(tally.ran)) == (False, [5], [*"122555"])


async def test_branches_that_edit_are_set_up_apart_and_the_ok_ones_are_merged(
    home, world, repo, run, outputs
):
    world.register("app", setup_command="touch provided")
    alone = 'test -e provided -a -e first && touch "$ITEM" && ls > "saw-$ITEM"'
    nodes = {
        "first": tool("touch first"),
        "all": each(["a", "broken", "b"], "make", join="best_effort"),
        "make": tool(alone, env=ITEM, edits=True),
        "test": {"type": "gates"},
        "after": tool("ls"),
    }
    edges = [edge("first", "all"), edge("all", "after"), edge("after", "done")]
    edges += [edge("make", "test"), edge("test", "done", when="outputs.test.ok")]
    declare(home, nodes, [*edges, edge("test", "fail")], worktree=True)
    item = await run()
    said = await outputs(item)
    assert (item.state, said["all"]["failed"]) == (State.LANDED, ["broken"]), item.reason
    assert repo.files() - repo.files("main^") == {"first", "a", "b", "saw-a", "saw-b"}
    assert ("a" in repo.show("saw-b").split(), "saw-b" in said["after"]["stdout"]) == (False, True)
    assert (repo.branches(), repo.worktrees()) == (["main"], [])


async def test_an_agent_resolves_a_conflict_and_markers_never_reach_the_work(
    home, world, repo, run, resume, tally
):
    world.agent(in_turn("true", "grep -q '<<<<<<<' file && echo both > file"))
    nodes = {name: tally.tool(name, f"echo {name} > file", edits=True) for name in "ab"}
    nodes["look"] = tool("touch litter")
    declare(home, {"both": {"type": "fan_out", "branches": [*nodes]}, **nodes}, worktree=True)
    item = await run()
    assert item.reason == "both: branch 2 still conflicts with the work before it, in file"
    assert item.outcome.preservation_ref is None
    repo.commit({"other": "trunk moves on"})
    assert ((await resume(item)).state, repo.show("file")) == (State.LANDED, "both")
    assert (sorted(tally.ran), repo.worktrees()) == ([*"ab"], [])


@pytest.mark.parametrize(
    ("how", "chosen"),
    [({}, 2), ({"score": "outputs.make.stdout | int"}, 7)],
)
async def test_one_branch_is_chosen_and_only_its_edits_land(
    home, world, repo, run, outputs, how, chosen
):
    make = tool('echo "$ITEM" | tee "file$ITEM"; test "$ITEM" != 9', env=ITEM, edits=True)
    all_ = each([9, 2, 7, 3], "make", combine="choose", **how)
    declare(home, {"all": all_, "make": make}, worktree=True)
    item = await run()
    assert (await outputs(item))["all"]["chosen"] == chosen
    assert repo.files() - repo.files("main^") == {f"file{chosen}"}
    assert world.prompt(item.id, "review").count("## Step make") == 1


async def test_a_stop_keeps_what_a_branch_was_in_the_middle_of(
    store, home, world, repo, resume, tally
):
    barrier = world.barrier()
    world.agent(f"echo half >> work; {barrier}")
    nodes = {
        "one": {"type": "fan_out", "branches": ["a"]},
        "a": tally.tool("a", "touch first", edits=True),
        "make": {"type": "agent", "prompt": "Make it"},
    }
    declare(
        home, nodes, [edge("one", "done"), edge("a", "make"), edge("make", "done")], worktree=True
    )
    item = await workflows.start(store, "flow", "app", {}, WorkflowBudget())
    async with engine_running(store):
        await eventually(barrier.is_reached)
        await item_controls.stop(store, [item.id])
        assert ((await finished(store, item)).state, repo.worktrees()) == (State.CANCELLED, [])
    barrier.open()
    assert (await resume(item)).state is State.LANDED
    assert (tally.ran, repo.show("work"), "first" in repo.files()) == (["a"], "half\nhalf", True)


async def test_a_lone_editor_may_start_while_a_judge_reads_the_same_worktree(
    store, home, world, repo, run
):
    reading, edited = world.root / "reading", world.root / "edited"
    waits = "until [ -e {} ]; do sleep 0.02; done".format
    world.agent(f"touch made {edited}", judge=f"touch {reading}; {waits(edited)}; {says({'x': 1})}")
    nodes = {
        "all": {"type": "fan_out", "branches": ["judge", "hold", "make"], "max_parallel": 2},
        "judge": {"type": "judge", "prompt": "Well?", "schema": {"properties": {"x": {}}}},
        "hold": tool(waits(reading)),
        "make": {"type": "agent", "prompt": "Make it"},
    }
    declare(home, nodes, worktree=True)
    item = await run()
    assert (item.state, "made" in repo.files()) == (State.LANDED, True), item.reason
