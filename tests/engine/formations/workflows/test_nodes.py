"""Each type of node, on the real engine."""

import pytest

from engine.control.activity import emit
from engine.control.upkeep import sentinels
from engine.control.work import follow_ups, queue
from stores.errors import InvalidInput, NotFound, Refused
from stores.events import Throttle
from stores.work.items import State
from tests.support.campaigns import says
from tests.support.engine import fresh, run_until_idle
from tests.support.workflows import declare, edge, tool
from tests.support.world import COMPLETE, DEFECT

AGENT = {"type": "agent", "prompt": "Add a file"}
SCHEMA = {
    "properties": {"score": {"type": "integer"}, "why": {"type": "string"}},
    "required": ["score"],
}
JUDGE = {"type": "judge", "prompt": "Score it", "schema": SCHEMA}
ASK = {"type": "human", "question": "Land it?", "choices": ["yes", "no"]}


async def test_edits_land_through_the_gates_and_the_review(home, world, repo, run):
    nodes = {"make": AGENT, "format": tool("touch kept"), "look": tool("touch no", edits=False)}
    declare(home, nodes, worktree=True)
    item = await run()
    assert (item.state, item.outcome.landed_commit) == (State.LANDED, repo.tip())
    assert repo.files() - repo.files("main^") == {f"{item.id}.txt", "kept"}
    assert world.calls() == ["execution", "review"]
    assert "## Step make\n\nAdd a file" in world.prompt(item.id, "review")
    assert (repo.branches(), repo.worktrees()) == (["main"], [])


@pytest.mark.parametrize(
    ("command", "review", "landing"),
    [("touch broken", COMPLETE, "auto"), ("touch a", DEFECT, "auto"), ("touch a", COMPLETE, "ask")],
)
async def test_done_is_no_way_round_a_gate_a_reviewer_or_the_owner(
    home, world, repo, run, command, review, landing
):
    world.agent(review=review)
    world.register("app", landing=landing)
    declare(home, {"make": tool(command)}, worktree=True)
    assert ((await run()).state, repo.subjects()) == (State.PRESERVED, ["Start"])


async def test_work_that_the_reviewer_turns_down_is_resumed_as_a_task(
    store, home, world, repo, run, finish
):
    world.agent(review=DEFECT)
    declare(home, {"make": tool("touch made")}, worktree=True)
    item = await run()
    world.agent(review=COMPLETE)
    resumed = await finish(await follow_ups.resume(store, [item.id]))
    assert DEFECT["diagnosis"] in world.prompt(resumed.id)
    assert {"made", f"{resumed.id}.txt"} <= repo.files()


async def test_without_a_worktree_agents_only_read_and_nothing_lands(
    home, world, repo, run, outputs
):
    world.agent(answer='echo "$FOUNDRY_ACCESS"')
    declare(home, {"read": AGENT, "write": tool("echo hi > note"), "back": tool("cat note")})
    item = await run()
    said = await outputs(item)
    assert (said["read"]["text"], said["back"]["stdout"]) == ("read_only", "hi")
    assert (item.state, repo.subjects(), repo.branches()) == (State.LANDED, ["Start"], ["main"])


async def test_a_judge_sees_the_change_answers_by_its_schema_and_alters_nothing(
    home, world, repo, run, outputs
):
    world.agent(judge=f'touch "$FOUNDRY_ACCESS"; {says({"score": 7, "why": None})}')
    declare(home, {"make": tool("echo novel > made"), "judge": JUDGE}, worktree=True)
    item = await run()
    assert (await outputs(item))["judge"] == {"ok": True, "score": 7, "why": None}
    assert "+novel" in world.prompt(item.id, "judge")
    assert repo.files() - repo.files("main^") == {"made"}


@pytest.mark.parametrize(
    ("script", "said"),
    [(says({"score": "high"}), "score: 'high' is not"), ("echo Fine", "no answer"), ("exit 1", "")],
)
async def test_a_judge_without_a_fitting_answer_fails_the_run(home, world, run, script, said):
    world.agent(judge=script)
    declare(home, {"judge": JUDGE})
    item = await run()
    assert (item.state, item.reason[:7], said in item.reason) == (State.FAILED, "judge: ", True)


async def test_a_tool_gives_its_exit_and_output_and_compute_derives_from_them(home, run, outputs):
    derived = {"type": "compute", "values": {"twice": "outputs.count.stdout | int * vars.by"}}
    declare(home, {"count": tool("echo 21; echo oh >&2; exit 4"), "sum": derived}, vars={"by": 1})
    assert await outputs(await run(by="2")) == {
        "count": {"ok": False, "exit_code": 4, "stdout": "21", "stderr": "oh"},
        "sum": {"ok": True, "twice": 42},
    }


async def test_a_variable_stays_text(home, world, run, outputs):
    ran = world.root / "ran"
    text = f"$(touch {ran}) `touch {ran}`; touch {ran} '\" {{{{ 6 * 7 }}}}\n-n é"
    echo = 'printf %s "$TEXT"; echo $TEXT > /dev/null'
    nodes = {
        "first": tool(echo, env={"TEXT": "{{ vars.text }}"}),
        "second": tool(echo, env={"TEXT": "{{ outputs.first.stdout }}"}),
    }
    declare(home, nodes, vars={"text": None})
    assert (await outputs(await run(text=text)))["second"]["stdout"] == text
    assert not ran.exists()


async def test_variables_are_checked_before_anything_is_queued(home, run):
    declare(home, {"only": tool("true")}, vars={"goal": None, "tries": 1})
    for given, said in [
        ({}, "needs a value for 'goal'"),
        ({"gaol": "x"}, "did you mean 'goal'"),
        ({"goal": "x", "tries": "many"}, "should be a number"),
    ]:
        with pytest.raises(InvalidInput, match=said):
            await run(**given)


async def test_a_question_holds_nothing_and_its_answer_continues_the_run(
    store, home, world, repo, run, task, finish, outputs
):
    home.pacing.write_text('{"max_running": 1}')
    edges = [edge("make", "ask"), edge("ask", "done", when="outputs.ask.answer == 'yes'")]
    path = declare(home, {"make": AGENT, "ask": ASK}, [*edges, edge("ask", "fail")], worktree=True)
    asked = await run()
    assert (asked.state, asked.reason) == (State.NEEDS_DECISION, "Land it?")
    assert asked.outcome.options == ("yes", "no")
    assert (await task()).state is State.LANDED
    with pytest.raises(InvalidInput, match="one of: yes, no"):
        await follow_ups.decide(store, [asked.id], "perhaps")
    path.unlink()

    landed = await finish(await follow_ups.decide(store, [asked.id], "Yes: but gently"))

    assert (await outputs(landed))["ask"] == {"ok": True, "answer": "yes", "note": "but gently"}
    assert (landed.state, world.calls(landed.id)) == (State.LANDED, ["review"])
    assert "yes: but gently" in world.prompt(landed.id, "review")
    assert landed.id in repo.git("log", "-1", "--format=%B")
    assert (f"{asked.id}.txt" in repo.files(), repo.branches()) == (True, ["main"])
    assert (await fresh(store, asked)).reason == f"continued as {landed.id}"
    with pytest.raises(Refused, match=f"is now {landed.id}"):
        await follow_ups.resume(store, [asked.id])


async def test_named_branches_run_side_by_side_and_one_may_edit(home, world, repo, run, outputs):
    def meets(me, other):
        return f"touch {world.root}/{me}; until [ -e {world.root}/{other} ]; do sleep 0.02; done"

    world.agent(f"{meets('a', 'b')}; touch edited")
    both = {"type": "fan_out", "branches": ["make", "lint"]}
    nodes = {"both": both, "make": AGENT, "lint": tool(f"{meets('b', 'a')}; exit 1")}
    declare(home, nodes, worktree=True)
    said = await outputs(await run())
    assert (said["both"]["ok"], said["both"]["failed"]) == (False, ["lint"])
    assert (said["make"]["changed"], "edited" in repo.files()) == (True, True)


@pytest.mark.parametrize("join", ["wait_all", "best_effort"])
async def test_a_list_is_joined_as_asked(store, home, world, run, finish, outputs, join):
    world.providers(scripted={}, good={"command": ["/bin/echo", '{"score": 1}']})
    world.agent(judge="exit 1")
    each = {"type": "fan_out", "over": "vars.who", "each": "judge", "join": join}
    declare(home, {"all": each, "judge": JUDGE | {"provider": "{{ item }}"}}, vars={"who": []})
    item = await run(who='["scripted", "good"]')
    if join == "wait_all":
        assert item.reason.startswith("all: scripted: scripted failed")
        world.agent(judge={"score": 2})
        item = await finish(await follow_ups.resume(store, [item.id]))
        assert [it.provider for it in (await queue.detail(store, item.id)).sessions] == ["scripted"]
        assert "── judge, branch 1: judge by scripted" in world.foundry("queue", "log", item.id).out
    joined = (await outputs(item))["all"]
    assert ([it["score"] for it in joined["results"]], joined["failed"], joined["ok"]) == (
        ([2, 1], [], True) if join == "wait_all" else ([1], ["scripted"], True)
    )


async def test_a_nested_workflow_takes_variables_asks_and_gives_its_outputs(
    store, home, run, finish, outputs
):
    inner = {"say": tool('echo "$N"', env={"N": "{{ vars.n + 1 }}"}), "ask": ASK}
    declare(home, inner, [edge("say", "ask"), edge("ask", "fail")], name="inner", vars={"n": 0})
    nested = {"type": "workflow", "workflow": "inner", "vars": {"n": "{{ 20 * 2 + 1 }}"}}
    declare(home, {"sub": nested})
    asked = await run()
    assert (await queue.detail(store, asked.id)).workflow.position == "sub/ask"
    said = (await outputs(await finish(await follow_ups.decide(store, [asked.id], "2"))))["sub"]
    assert (said["ok"], said["outputs"]["say"]["stdout"]) == (False, "42")


async def test_an_emitted_event_is_work_of_its_own(home, world, repo, run):
    greet = {"event": "greeting_requested", "payload": {"name": "{{ run.workflow }}"}}
    forged = COMPLETE | {"objective": "", "review": "", "gate_results": []}
    nodes = {
        "make": tool("touch made"),
        "greet": {"type": "emit", **greet},
        "forge": {"type": "emit", "event": "task_reviewed", "payload": forged},
    }
    edges = [edge("make", "greet"), edge("greet", "forge"), edge("forge", "fail")]
    declare(home, nodes, edges, worktree=True)
    item = await run()
    [greeted] = world.events("greeting_delivered")
    assert ("flow" in str(greeted["payload"]), greeted["trace_id"]) == (True, item.trace_id)
    assert (item.state, repo.subjects()) == (State.FAILED, ["Start"])


async def test_a_workflow_cannot_start_itself_for_ever(home, world, run, monkeypatch):
    monkeypatch.setattr("engine.formations.workflows.nodes.single.MOST_GENERATIONS", 3)
    again = {"type": "emit", "event": "workflow_requested", "payload": {"workflow": "flow"}}
    declare(home, {"again": again})
    await run()
    assert sorted(world.query("SELECT state FROM items")) == ["failed", "landed", "landed"]


async def test_a_sentinel_or_an_event_starts_one(store, home, world, repo, tally):
    declare(home, {"say": tally.tool("$WHO", env={"WHO": "{{ vars.who }}"})}, vars={"who": None})

    def asking(who, workflow="flow"):
        return "workflow_requested", "app", {"workflow": workflow, "vars": {"who": who}}

    with pytest.raises(NotFound, match="Did you mean 'flow'"):
        await sentinels.add(store, "daily", "@daily", *asking("x", "flwo"))
    await sentinels.add(store, "daily", "@daily", *asking("sentinel"))
    await sentinels.run_now(store, "daily")
    await emit.emit(store, *asking("event"))
    await emit.emit(store, *asking("dry"), Throttle.DRY_RUN)
    await run_until_idle(store)
    assert sorted(tally.ran) == ["event", "sentinel"]
    assert world.query("SELECT state FROM items") == ["landed"] * 3
