"""A second agent, and a rule beside it, watch an agent at work."""

import json

import pytest

from engine.control.work.tasks import NewTask, submit_task
from tests.support import examples
from tests.support.acp_agent import Scripted, say, update
from tests.support.campaigns import says
from tests.support.engine import run_until_idle
from tests.support.kill_sweep import Sweep, TaskSweep
from tests.support.workflows import declare
from tests.support.world import COMPLETE

ADVICE = "The fixture is [b]shared[/b]. Reset it."
PROMPT = '"$scripts/$FOUNDRY_WORK_ITEM.$FOUNDRY_STAGE.prompt"'
ADVISED = f'grep -q "Reset it" {PROMPT}'
GIVES_UP = (
    f"if {ADVISED}; then echo mended > $FOUNDRY_WORK_ITEM.txt;"
    " else echo skipped > $FOUNDRY_WORK_ITEM.txt; echo I am giving up on this test.; fi"
)
COSTS = """echo '{"cost_usd": 0.2}' > "$FOUNDRY_USAGE_FILE"; """


def answers(action, text=ADVICE):
    return COSTS + says({"action": action, "text": text})


def deeds(world, item_id):
    return [it["payload"]["deed"] for it in world.events("supervisor_looked", item_id)]


def test_its_advice_changes_what_lands_and_does_not_bind_the_reviewer(world):
    repo = world.project("app")
    world.agent(GIVES_UP, supervise=answers("message"))
    notice_repeats, supervised = examples.commands("supervisors.md")
    world.foundry(*notice_repeats)

    unwatched, item = world.task()["id"], world.foundry(*supervised, "--json").json

    assert (repo.show(f"{unwatched}.txt"), repo.show(f"{item['id']}.txt")) == ("skipped", "mended")
    assert world.calls(unwatched) == ["execution", "review"]
    assert world.calls(item["id"]) == ["execution", "supervise", "execution", "review"]
    assert "giving up" in world.prompt(item["id"], "supervise")
    assert "not from the owner" in world.prompt(item["id"])
    assert "Reset it" not in world.prompt(item["id"], "review")
    assert (len(item["attempts"]), "messages" in item) == (1, False)
    [look] = item["supervision"]
    assert look["received_by"] == item["agent_sessions"][2]["id"]
    [shown] = examples.blocks("supervisors.md", "text")
    assert shown in world.foundry("queue", "log", item["id"]).out.replace("[b]", "").replace(
        "[/b]", ""
    )
    assert world.foundry("stats", "--json").json["landed_first_time"] == 2


def test_a_pause_wakes_it_and_a_stop_keeps_the_work_and_pays_for_no_repair(world):
    repo = world.project("app", repairs=2, supervisor={"after_pause": "1s", "cooldown": 1})
    # However slowly the agent starts, it is stopped only once it has written.
    hangs = world.barrier()
    written = f"until [ -e {world.root}/barrier.reached ]; do sleep 0.05; done; "
    world.agent(f"echo half > work; {hangs}", supervise=written + answers("stop", "It hangs."))

    item = world.task(code=3)

    assert (item["state"], item["reason"]) == ("failed", "its supervisor stopped it: It hangs.")
    assert repo.git("show", f"{item['preservation_ref']}:work") == "half"
    assert world.calls(item["id"]).count("execution") == 1
    assert "silent for 1 s" in item["supervision"][0]["cause"]


@pytest.mark.parametrize(
    ("settings", "supervise", "expected"),
    [
        ({"max_usd": 0.4, "may_stop": False}, answers("stop"), ["message", "message", "spent"]),
        ({"max_looks": 1}, answers("message"), ["message", "spent"]),
        ({}, "echo no idea", ["failed"]),
    ],
    ids=["dollars", "looks", "no answer"],
)
async def test_at_its_limits_or_with_no_answer_the_agent_carries_on(
    store, world, settings, supervise, expected
):
    world.project("app", supervisor=settings)
    world.agent("touch work; echo This is impossible.", supervise=supervise)

    item = await submit_task(store, NewTask("app", "Add a file"))
    await run_until_idle(store)

    assert world.item(item.id)["state"] == "landed"
    assert deeds(world, item.id) == expected
    assert world.calls().count("execution") == 1 + expected.count("message")


def test_the_rule_interrupts_a_live_agent_that_repeats_itself_and_calls_no_model(world):
    repo = world.project("app", notice_repeats=3)
    output = [{"type": "content", "content": {"type": "text", "text": "No rule to make target"}}]
    fails = [
        step
        for number in "123"
        for step in (
            update("tool_call", toolCallId=number, title="make test", kind="execute"),
            update("tool_call_update", toolCallId=number, status="failed", content=output),
        )
    ]
    stuck = [*fails, {"until": "session/cancel"}, {"result": {"stopReason": "cancelled"}}]
    approves = [say(json.dumps(COMPLETE))]
    agent = Scripted(
        world.scripts, execution=[stuck, [{"sh": "echo ok > work"}]], review=[approves]
    )
    world.providers(mine={"acp": agent.command})

    item = world.task("--agent", "mine")

    assert repo.show("work") == "ok"
    assert "`make test` failed 3 times in the same way" in agent.prompts()[1]
    execution, review = item["agent_sessions"]
    assert (item["supervision"][0]["received_by"], review["stage"]) == (execution["id"], "review")


def test_a_workflows_node_is_interrupted_by_its_own_supervisor(world):
    repo, path = world.project("app"), world.root / "watched.yaml"
    path.write_text(*examples.blocks("supervisors.md", "yaml"))
    strays = f"echo Editing migrations/1.sql; {world.barrier()}"
    world.agent(
        f"if {ADVISED}; then echo ok > work; else {strays}; fi", supervise=answers("interrupt")
    )

    item = world.foundry("workflow", "run", path, "--project", "app", "--json").json

    assert repo.show("work") == "ok"
    assert [it["status"] for it in item["agent_sessions"]] == ["interrupted", "ok", "ok", "ok"]
    assert "database schema" in world.prompt(item["id"], "supervise")


def test_a_node_that_reads_has_only_its_own_supervisor(world):
    world.project("app", supervisor=True)
    reads = {"type": "agent", "prompt": "Why?", "edits": False}
    declare(world.home, {"alone": reads, "watched": reads | {"supervisor": True}})
    world.agent(answer="echo It is impossible.", supervise=answers("stop", "No use."))

    item = world.foundry("workflow", "run", "flow", "--project", "app", "--json", code=3).json

    assert world.calls() == ["answer", "answer", "supervise"]
    assert "its supervisor stopped it: No use." in item["reason"]


class SupervisedSweep(TaskSweep):
    def __init__(self, world):
        Sweep.__init__(self, world)
        self.repo = world.project("app", supervisor=True)
        hangs = GIVES_UP.replace("; fi", f"; {world.barrier()}; fi")
        world.agent(hangs, supervise=answers("interrupt"))

    def _check(self, item_id):
        assert self.repo.show(f"{item_id}.txt") == "mended"
        assert self.world.calls(item_id) == ["execution", "supervise", "execution", "review"]
        assert deeds(self.world, item_id) == ["interrupt"]
        spent = "SELECT total(usd) FROM agent_sessions WHERE item_id = ?"
        assert self.world.query(spent, item_id) == [0.2]


@pytest.mark.crashes
@pytest.mark.long
def test_a_kill_at_each_point_of_a_look_pays_for_nothing_twice(world):
    sweep = SupervisedSweep(world)
    named = dict.fromkeys(sweep.named_points())
    points = [it for it in named if "/supervisor/" in it and it.endswith("#1")]
    assert len(points) >= 5
    sweep.kill_at(points)
    assert sweep.kills == len(points)
