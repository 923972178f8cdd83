"""A declared workflow, as its owner meets it: from the shell, through kills, and by keys."""

import signal
from itertools import pairwise

import pytest

from engine.control.work import workflows
from foundry_tui.embedded_engine import EngineMode
from stores.work.workflow_runs import WorkflowBudget
from tests.foundry_tui.support_seat import seated
from tests.support.campaigns import costs
from tests.support.engine import run_until_idle
from tests.support.waiting import eventually
from tests.support.workflows import Tally, declare, edge, tool

ASK = {"type": "human", "question": "Land it?", "choices": ["yes", "no"]}


@pytest.mark.crashes
def test_a_kill_at_every_node_repeats_none(world, repo):
    tally = Tally(world)
    world.agent(f"{costs(1)}; echo once >> made", judge={"fine": True})
    declare(world.home, {"deep": tally.tool("deep")}, name="inner")
    schema = {"properties": {"fine": {"type": "boolean"}}}
    nodes = {
        "make": {"type": "agent", "prompt": "Make it"},
        "test": tally.tool("test"),
        "sum": {"type": "compute", "values": {"one": 1}},
        "both": {"type": "fan_out", "branches": ["lint", "judge"], "max_parallel": 1},
        "lint": tally.tool("lint"),
        "judge": {"type": "judge", "prompt": "Well?", "schema": schema},
        "sub": {"type": "workflow", "workflow": "inner"},
        "tell": {"type": "emit", "event": "flow_got_far"},
        "ask": ASK,
    }
    declare(world.home, nodes, worktree=True)
    in_mid_process = ["make", "test", "both/judge"]
    before_commit = ["make", "test", "sum", "both", "sub", "sub/deep", "tell", "ask"]
    points = {f"Run Node/{node}/process: spawned #1" for node in in_mid_process}
    points |= {f"Run Node/{node}/node: ended #1" for node in before_commit}
    log, fatal = world.root / "points", world.root / "fatal"
    env = {"FOUNDRY_CRASH_LOG": str(log), "FOUNDRY_CRASH_AT": str(fatal)}
    started = world.foundry("--offline", "workflow", "run", "flow", "--project", "app", "--json")

    while points:
        fatal.write_text("\n".join(points))
        world.foundry("headless", "--until-idle", env=env, code=-signal.SIGKILL)
        points.remove(log.read_text().splitlines()[-1])
    world.foundry("headless", "--until-idle")
    item = world.foundry("queue", "decide", started.json["id"], "--decision", "yes", "--json").json

    assert (tally.ran, world.calls()) == (
        ["test", "lint", "deep"],
        ["execution", "judge", "review"],
    )
    assert (len(world.events("flow_got_far")), repo.show("made")) == (1, "once")
    assert (item["workflow"]["used"]["usd"], item["workflow"]["used"]["steps"]) == (1, 8)
    assert (repo.branches(), repo.worktrees()) == (["main"], [])


@pytest.mark.crashes
@pytest.mark.long
def test_a_kill_in_a_router_a_wait_a_branch_a_merge_or_a_rewind_repeats_nothing(world, repo):
    tally = Tally(world)
    resolves = "if grep -qs '<<<<<<<' file; then echo both > file; else echo once >> made; fi"
    world.agent(resolves, judge={"choice": "both"})
    nodes = {
        "first": tally.tool("first", "touch first"),
        "pick": {"type": "router", "mode": "model", "prompt": "Which?"},
        "both": {"type": "fan_out", "branches": ["make", "b"], "max_parallel": 1},
        "make": {"type": "agent", "prompt": "Make it"},
        "a": tally.tool("a", "echo a > file", edits=True),
        "b": tally.tool("b", "echo b > file", edits=True),
        "test": {"type": "gates"},
        "pause": {"type": "wait", "event": "went_on", "timeout": "1h"},
        "last": tally.tool("last", "echo last >> lasts"),
        "ask": ASK,
    }
    line = ["first", "pick", "both", "test", "pause", "last", "ask", "done"]
    edges = [
        edge(*pair) for pair in (*pairwise(line), ("pick", "fail"), ("make", "a"), ("a", "done"))
    ]
    declare(world.home, nodes, edges, worktree=True)
    log, fatal = world.root / "points", world.root / "fatal"
    env = {"FOUNDRY_CRASH_LOG": str(log), "FOUNDRY_CRASH_AT": str(fatal)}

    def dying_at(*points):
        left = {f"{point} #1" for point in points}
        while left:
            fatal.write_text("\n".join(left))
            world.foundry("headless", "--until-idle", env=env, code=-signal.SIGKILL)
            left.remove(died_at := log.read_text().splitlines()[-1])
            if "wait: looked" in died_at:
                world.foundry("--offline", "emit", "went_on", "--project", "app")
        world.foundry("headless", "--until-idle")

    started = world.foundry("--offline", "workflow", "run", "flow", "--project", "app", "--json")
    dying_at(
        *(
            f"Run Node/{it}/process: spawned"
            for it in ("pick", "both/make", "both/a", "both", "test")
        ),
        *(f"Run Node/both/{it}/branch: node ended" for it in ("make", "a", "b")),
        *(f"Run Node/{it}/node: ended" for it in ("pick", "both", "test", "pause")),
        "Run Node/both/branch: merged",
        "Run Node/pause/wait: looked",
    )
    back = ("workflow", "rewind", started.json["id"], "--node", "last", "--json")
    rewound = world.foundry("--offline", *back).json
    dying_at("Begin Workflow/commit: before", "Begin Workflow/commit: after")
    world.foundry("queue", "decide", rewound["id"], "--decision", "yes")

    assert tally.ran == ["first", "a", "b", "last", "last"]
    assert world.calls() == ["judge", "execution", "execution", "review"]
    assert [repo.show(it) for it in ("made", "file", "lasts")] == ["once", "both", "last"]
    assert (repo.branches(), repo.worktrees()) == (["main"], [])


async def test_a_run_is_read_rewound_and_forked_by_keys(store, world, repo):
    tally = Tally(world)
    declare(world.home, {"a": tally.tool("a"), "b": tally.tool("b"), "ask": ASK})
    await workflows.start(store, "flow", "app", {}, WorkflowBudget())
    await run_until_idle(store)
    async with seated(store) as seat:

        async def go_back_to_b(key, title):
            await seat.press("g", key)
            await seat.sees(title, "‹ ask ›")
            await seat.press("left", "enter")
            await seat.is_told("from b")
            seat.app.clear_notifications()
            await run_until_idle(store)
            await seat.settle()

        await go_back_to_b("Z", "Rewind this run")
        await seat.press("g", "O")
        await seat.sees("Rewound to b", "✓ a  tool", "undone")
        await seat.press("escape")
        await go_back_to_b("F", "Fork this run")
        await seat.sees("Needs you 2")
    assert tally.ran == ["a", "b", "b", "b"]


def test_from_the_shell(world, repo):
    nodes = {"say": tool('echo "$TEXT"', env={"TEXT": "{{ vars.text }}"}), "more": tool("true")}
    declare(world.home, nodes, vars={"text": None}, budget={"max_steps": 1})
    (world.root / "bad.yaml").write_text("name: bad\nstart: a\nnodes: {}\nedges: []\n")
    checked = world.foundry("workflow", "validate", "bad.yaml", code=1)
    assert "bad.yaml:2: unknown node 'a'" in checked.out

    ran = world.foundry("workflow", "run", "flow", "--project=app", "--var=text=$(id)=x", code=3)
    [item_id] = world.query("SELECT id FROM items")
    assert f"foundry workflow resume {item_id[:11]} --max-steps" in ran.out
    done = world.foundry("workflow", "resume", item_id, "--max-steps", "2", "--json").json
    assert (done["state"], done["workflow"]["outputs"]["say"]["stdout"]) == ("landed", "$(id)=x")
    listed = world.foundry("queue", "--state", "landed").out.split()
    assert ("done" in listed, "landed" in listed) == (True, False)
    forked = world.foundry("workflow", "fork", item_id, "--node", "more", "--json").json
    told = world.foundry("workflow", "report", forked["id"]).out
    assert (f"Forked from {done['id'][:11]} at more" in told, "✓ more  tool" in told) == (
        True,
        True,
    )


async def test_the_graph_is_on_screen_and_a_1_enter_answers(store, world, repo):
    barrier = world.barrier()
    ask = ASK | {"details": "It says {{ outputs.make.stdout }}"}
    nodes = {"make": tool("touch made; echo '[/]hello'"), "ask": ask, "last": tool(str(barrier))}
    declare(world.home, nodes, worktree=True)
    await workflows.start(store, "flow", "app", {}, WorkflowBudget())
    await run_until_idle(store)
    async with seated(store, EngineMode.HOST, size=(80, 50)) as seat:
        await seat.sees("Needs you 1", "It says [/]hello", "✓ make  tool → ask")
        await seat.press("enter")
        await seat.sees("✓ make  tool → ask", "? ask   human → last", "○ last  tool → done")
        await seat.press("a", "1", "enter")
        await eventually(barrier.is_reached)
        await seat.press("escape", "g")
        await seat.sees("Running 1", "✓ ask   human", "● last  tool → done")
        barrier.open()
        await eventually(lambda: "made" in repo.files())
