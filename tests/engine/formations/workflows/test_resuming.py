"""Loops, budgets, and going on from where a run stopped."""

from datetime import timedelta

import pytest

from engine.control.host import providers
from engine.control.work import follow_ups, item_controls, workflows
from stores.errors import Refused
from stores.work.items import State
from stores.work.workflow_runs import WorkflowBudget
from tests.support.campaigns import costs
from tests.support.engine import engine_running, finished
from tests.support.waiting import eventually
from tests.support.workflows import declare, edge, tool

AGENT = {"type": "agent", "prompt": "Mend it"}


def looping(exit_to):
    return [
        edge("make", "test"),
        edge("test", "done", when="outputs.test.ok"),
        edge("test", "make", max=2),
        edge("test", exit_to),
    ]


async def test_a_loop_stops_at_its_max(home, run, resume, tally):
    declare(home, {"make": tally.tool("make"), "test": tool("echo red; false")}, looping("fail"))
    item = await run()
    assert item.reason == (
        "test: exited 1: red; that leads to fail, having gone to make its `max` of 2 times"
    )
    assert len(tally.ran) == 3
    await resume(item)
    assert len(tally.ran) == 5


async def test_a_loop_that_cannot_be_funded_takes_its_exit(home, world, run, tally):
    world.agent(answer=costs(2))
    nodes = {"make": AGENT, "test": tool("false"), "report": tally.tool("report")}
    declare(home, nodes, [*looping("report"), edge("report", "done")], budget={"max_cost_usd": 5})
    assert ((await run()).state, len(world.calls()), tally.ran) == (State.LANDED, 2, ["report"])


async def test_a_raised_cap_funds_the_loop_again(home, world, repo, run, resume):
    world.agent(f"{costs(2)}; echo try >> tries")
    nodes = {"make": AGENT, "test": tool("test $(wc -l < tries) = 3")}
    declare(home, nodes, looping("fail"), worktree=True, budget={"max_cost_usd": 5})
    item = await run()
    assert item.reason == (
        "out of budget at test: another go at make would pass max_cost_usd, $4.00 of $5.00 used"
    )
    with pytest.raises(Refused, match="still out of budget"):
        await resume(item, max_cost_usd=5.5)
    assert (await resume(item, max_cost_usd=6)).state is State.LANDED
    assert (world.calls(), repo.show("tries").split()) == (
        ["execution"] * 3 + ["review"],
        ["try"] * 3,
    )


async def test_tokens_run_out_before_an_agent_but_not_before_a_tool(
    home, world, run, resume, tally
):
    usage = """'{"input_tokens": 70, "output_tokens": 30}'"""
    world.agent(answer=f'echo {usage} > "$FOUNDRY_USAGE_FILE"; echo Done')
    declare(home, {"one": AGENT, "a": tally.tool("a"), "two": AGENT}, budget={"max_tokens": 100})
    item = await run()
    assert (item.reason, tally.ran) == ("out of budget at two: max_tokens, 100 of 100 used", ["a"])
    assert ((await resume(item, max_tokens=101)).state, len(world.calls())) == (State.LANDED, 2)


async def test_steps_run_out_before_a_node_and_it_resumes_there(home, run, resume, tally):
    declare(home, {name: tally.tool(name) for name in "abc"}, budget={"max_steps": 2})
    item = await run()
    assert item.reason == "out of budget at c: max_steps, 2 of 2 used"
    assert ((await resume(item, max_steps=3)).state, tally.ran) == (State.LANDED, [*"abc"])


async def test_time_runs_out_but_a_node_is_never_cut_short(
    home, world, store, repo, clock, resume, tally
):
    world.without_sentinels()
    barrier = world.barrier()
    nodes = {"a": tally.tool("a", f"{barrier}; echo ended >> {tally.path}"), "b": tally.tool("b")}
    declare(home, nodes, budget={"max_duration": "1h"})
    async with engine_running(store):
        item = await workflows.start(store, "flow", "app", {}, WorkflowBudget())
        await eventually(barrier.is_reached)
        clock.set((clock.now() + timedelta(hours=2)).isoformat())
        barrier.open()
        item = await finished(store, item)
    assert item.reason.startswith("out of budget at b: max_duration")
    assert tally.ran == ["a", "ended"]
    await resume(item, max_duration="3h")
    assert tally.ran == ["a", "ended", "b"]


async def test_a_fan_out_stops_starting_branches_at_the_cap(home, world, run, resume):
    world.agent(answer=costs(1))
    each = {"type": "fan_out", "over": [1, 2, 3], "each": "ask", "max_parallel": 1}
    declare(home, {"all": each, "ask": AGENT}, budget={"max_cost_usd": 2})
    item = await run()
    assert (item.reason[:20], len(world.calls())) == ("out of budget at all", 2)
    assert ((await resume(item, max_cost_usd=3)).state, len(world.calls())) == (State.LANDED, 3)


async def test_a_changed_file_needs_force(home, repo, run, resume, tally):
    def write(expression, second="b"):
        nodes = {
            "a": tally.tool("a", "touch made"),
            second: {"type": "compute", "values": expression},
        }
        declare(home, nodes, worktree=True)

    write({"x": "1 / 0"})
    item = await run()
    assert item.reason == "b: division by zero, in `1 / 0`"
    write({"x": "1"}, second="renamed")
    with pytest.raises(Refused, match=r"has changed since the run began.*--force"):
        await resume(item)
    with pytest.raises(Refused, match="stopped at 'b'"):
        await resume(item, force=True)
    write({"x": "1"})
    assert (await resume(item, force=True)).state is State.LANDED
    assert (tally.ran, "made" in repo.files(), repo.branches()) == (["a"], True, ["main"])


async def test_a_broken_condition_does_not_repeat_its_node(home, run, resume, tally):
    edges = [edge("a", "done", when="1 / vars.by")]
    declare(home, {"a": tally.tool("a")}, edges, vars={"by": 0})
    item = await run()
    assert "no edge could be chosen" in item.reason
    assert ((await resume(item, given={"by": "1"})).state, tally.ran) == (State.LANDED, ["a"])


async def test_a_stopped_run_keeps_its_edits_and_resumes_at_that_node(
    store, home, world, repo, resume, tally
):
    barrier = world.barrier()
    world.agent(f"echo half >> work; {barrier}")
    declare(home, {"a": tally.tool("a", "touch first"), "make": AGENT}, worktree=True)
    item = await workflows.start(store, "flow", "app", {}, WorkflowBudget())
    async with engine_running(store):
        await eventually(barrier.is_reached)
        await item_controls.stop(store, [item.id])
        assert (await finished(store, item)).state is State.CANCELLED
    barrier.open()
    assert (await resume(item)).state is State.LANDED
    assert (tally.ran, repo.show("work"), "first" in repo.files()) == (["a"], "half\nhalf", True)


async def test_work_that_conflicts_with_trunk_is_kept_until_it_is_rebased(
    store, home, repo, run, finish, resume
):
    ask = {"type": "human", "question": "Well?"}
    declare(home, {"make": tool("echo ours > file"), "ask": ask}, worktree=True)
    asked = await run()
    repo.commit({"file": "theirs"})
    stuck = await finish(await follow_ups.decide(store, [asked.id], "Go on"))
    assert "conflicts with trunk" in stuck.reason
    repo.git("revert", "--no-edit", "HEAD")
    assert ((await resume(stuck)).state, repo.show("file")) == (State.LANDED, "ours")


async def test_an_outage_parks_a_fan_out_and_repeats_no_branch(
    store, home, world, run, finish, tally
):
    world.agent(answer="exit 75")
    both = {"type": "fan_out", "branches": ["ask", "a"]}
    declare(home, {"both": both, "ask": AGENT, "a": tally.tool("a")})
    item = await run()
    assert (item.parked, "scripted unavailable" in item.reason) == (True, True)
    world.agent(answer="echo Back")
    await providers.restore(store, "scripted")
    assert ((await finish(item)).state, tally.ran) == (State.LANDED, ["a"])


async def test_a_node_falls_back_to_another_provider(home, world, run, outputs):
    world.providers(scripted={"fallback": "spare"}, spare={"command": ["/bin/echo", "Spare"]})
    world.agent(answer="exit 75")
    declare(home, {"ask": AGENT})
    assert (await outputs(await run()))["ask"]["text"] == "Spare"
