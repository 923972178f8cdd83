"""`router` and `wait` nodes, on the real engine."""

from datetime import timedelta

from engine.control.activity import emit
from engine.control.work import follow_ups, tasks, workflows
from stores.work.items import State
from stores.work.workflow_runs import WorkflowBudget
from tests.support.campaigns import in_turn, says
from tests.support.engine import engine_running, finished, fresh
from tests.support.waiting import eventually
from tests.support.workflows import declare, edge, tool


async def test_a_router_goes_by_condition_or_in_rotation(home, run, tally):
    nodes = {"if": {"type": "router"}, "turn": {"type": "router", "mode": "rotation"}}
    nodes |= {name: tally.tool(name) for name in ("a", "b", "cancel")}
    edges = [
        edge("if", "fail", when="outputs.turn is defined and not outputs.turn.route"),
        edge("if", "turn", max=5),
        edge("if", "done"),
        edge("turn", "a"),
        edge("turn", "b", max=1),
        edge("turn", "cancel"),  # A node of that name is a node like any other.
        *(edge(name, "if") for name in ("a", "b", "cancel")),
    ]
    declare(home, nodes, edges)
    assert ((await run()).state, tally.ran) == (State.LANDED, ["a", "b", "cancel", "a", "cancel"])


async def test_a_model_picks_among_the_routes(home, world, run, resume, outputs, tally):
    world.agent(judge=in_turn(says({"choice": "nowhere"}), says({"choice": "b", "reason": "Docs"})))
    pick = {"type": "router", "mode": "model", "prompt": "About {{ vars.text }}"}
    edges = [edge("pick", "a", about="The code"), edge("pick", "b")]
    nodes = {"pick": pick, "a": tally.tool("a"), "b": tally.tool("b")}
    declare(home, nodes, [*edges, edge("a", "done"), edge("b", "done")], vars={"text": None})
    item = await run(text="{{ 6 * 7 }}")
    assert "'nowhere' is not one of ['a', 'b']" in item.reason
    assert all(it in world.prompt(item.id, "judge") for it in ("{{ 6 * 7 }}", "- a: The code\n- b"))
    said = (await outputs(await resume(item)))["pick"]
    assert (said, tally.ran) == ({"ok": True, "route": "b", "reason": "Docs"}, ["b"])


async def waiting(store, item, reason):
    async def is_set_aside():
        now = await fresh(store, item)
        return now.aside and now.reason == reason

    await eventually(is_set_aside, reason)


async def test_a_wait_frees_its_repository_takes_only_its_event_and_times_out(
    store, home, world, repo, clock, outputs
):
    def wait(event, **more):
        return {"type": "wait", "event": event, "timeout": "1h", **more}

    nodes = {
        "landing": wait("landed"),
        "built": wait("built", where={"by": "{{ run.workflow }}"}, when="event.payload.n > 1"),
        "never": wait("deployed"),
        "pause": {"type": "wait", "timeout": "1h"},
    }
    declare(home, nodes)
    async with engine_running(store):
        await emit.emit(store, "built", "app", {"by": "flow", "n": 9})  # Before the run began.
        item = await workflows.start(store, "flow", "app", {}, WorkflowBudget())
        await waiting(store, item, "waiting for landed")
        task = await tasks.submit_task(store, tasks.NewTask("app", "Add a file"))
        await waiting(store, item, "waiting for built")
        assert [await emit.is_awaited(store, it) for it in ("built", "deployed")] == [True, False]
        for by, n in [("other", 2), ("flow", 1), ("flow", 3)]:
            await emit.emit(store, "built", "app", {"by": by, "n": n})
        for reason in ("waiting for deployed", "waiting for time to pass"):
            await waiting(store, item, reason)
            clock.set((clock.now() + timedelta(minutes=61)).isoformat())
        said = await outputs(await finished(store, item))
    assert said["landing"]["event"]["payload"]["item_id"] == task.id
    assert said["built"]["event"]["payload"]["n"] == 3
    assert (said["never"]["ok"], said["pause"]["ok"]) == (False, True)


async def test_branches_wait_for_each_others_events(home, run, outputs):
    nodes = {"both": {"type": "fan_out", "branches": ["hear_ping", "ping"], "max_parallel": 1}}
    for name in ("ping", "pong"):
        nodes[name] = {"type": "emit", "event": name}
        nodes[f"hear_{name}"] = {"type": "wait", "event": name, "timeout": "1h"}
    edges = [edge("hear_ping", "pong"), edge("ping", "hear_pong")]
    declare(home, nodes, [*edges, *(edge(it, "done") for it in ("both", "pong", "hear_pong"))])
    said = await outputs(await run())
    assert [said[f"hear_{it}"]["event"]["type"] for it in ("ping", "pong")] == ["ping", "pong"]


async def test_a_wait_for_answers_gives_them_or_drops_the_question_at_its_timeout(
    store, home, world, repo, clock, outputs
):
    def asks(question):
        return f'touch {question}; echo {question} >> "$FOUNDRY_QUESTION_FILE"'

    world.register("app", questions=True)
    world.agent(in_turn(asks("Colour"), asks("Size")))
    agent, wait = (
        {"type": "agent", "prompt": "Go"},
        {"type": "wait", "answers": True, "timeout": 60},
    )
    nodes = {"one": agent, "first": wait, "two": agent, "mark": tool("true"), "second": wait}
    declare(home, nodes, worktree=True)
    async with engine_running(store):
        item = await workflows.start(store, "flow", "app", {}, WorkflowBudget())
        await waiting(store, item, "waiting for your answer")
        await follow_ups.decide(store, [item.id], "Blue")
        await eventually(lambda: len(world.calls()) == 2)
        await waiting(store, item, "waiting for your answer")
        clock.set((clock.now() + timedelta(minutes=2)).isoformat())
        item = await finished(store, item)
    said = await outputs(item)
    assert said["first"]["answers"] == [{"question": "Colour", "answer": "Blue"}]
    assert (said["first"]["ok"], said["second"]["ok"], item.state) == (True, False, State.LANDED)


def test_a_misspelt_event_is_doubted_and_one_of_your_own_is_not(store, home):
    wait = {"type": "wait", "timeout": 5}
    declare(home, {"a": wait | {"event": "landd"}, "b": wait | {"event": "build_finished"}})
    [doubt] = workflows.doubts_about(store, "flow")
    assert "Did you mean 'landed'" in doubt
