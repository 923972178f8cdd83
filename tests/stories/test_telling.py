"""The owner writes to an agent that has no channel, and the agent asks its owner."""

import json
import sys

import pytest

from tests.support.campaigns import says
from tests.support.merge_queue import Changes
from tests.support.receiver import Receiver
from tests.support.repairs import by_attempt, colleague_writes
from tests.support.repo import GATE
from tests.support.waiting import until
from tests.support.workflows import declare, tool
from tests.support.world import COMPLETE, DEFECT

BLUE = "Make it [b]blue[/b], $HOME {{ now }}"
KEEPS_PROMPT = 'cp "$scripts/$FOUNDRY_WORK_ITEM.execution.prompt" "$scripts/prompt$FOUNDRY_ATTEMPT"'
QUESTION = {"question": "Keep the old format?", "options": ["Keep it", "Drop it"]}
ASKS = f"echo '{json.dumps(QUESTION)}' >> \"$FOUNDRY_QUESTION_FILE\""
NEVER_LOOKS = """
import runpy, engine.change.owner
engine.change.owner.LOOK_SECONDS = 3600
runpy.run_module("foundry_tui", run_name="__main__")
"""


def shown(world, item_id):
    return world.foundry("queue", "show", item_id, "--json").json


def causes(item):
    return [attempt["cause"] for attempt in item["attempts"]]


def landed(world, item_id):
    assert world.finished(item_id)["state"] == "landed", world.item(item_id)["reason"]
    return shown(world, item_id)


def test_messages_reach_a_queued_and_a_running_agent_and_bind_the_reviewer(world):
    repo, working = world.project("app"), world.barrier()
    first = f"echo red > colour; {working}"
    world.agent(f"{KEEPS_PROMPT}; " + by_attempt(first, "sed -i.old s/red/blue/ colour; rm *.old"))
    item = world.submit("--offline")

    assert "first prompt" in world.foundry("queue", "tell", item[:8], "Use one word.").out
    working.wait()
    world.foundry("queue", "tell", item, BLUE)
    assert f"{BLUE}  (sent, not yet received)" in world.foundry("queue", "log", item).out
    as_agent = {"FOUNDRY_WORK_ITEM": item}
    assert "own agents" in world.foundry("queue", "tell", item, "Hi", code=1, env=as_agent).err
    assert "blank" in world.foundry("queue", "tell", item, " ", code=1).err
    working.open()

    done = landed(world, item)
    assert repo.show("colour") == "blue"
    assert causes(done) == ["first", "owner"]
    assert world.calls(item) == ["execution", "execution", "review"]
    assert len(world.events("gate_verification_completed", item)) == 1
    prompts = [(world.scripts / f"prompt{n}").read_text() for n in (1, 2)]
    for prompt, times in zip([*prompts, world.prompt(item, "review")], (0, 1, 1), strict=True):
        assert (prompt.count("Use one word."), prompt.count(BLUE)) == (1, times)
    assert "FOUNDRY_QUESTION_FILE" not in prompts[0]
    sessions = [session["id"] for session in done["agent_sessions"]]
    assert [message["session_id"] for message in done["messages"]] == sessions[:2]
    assert "follow-up" in world.foundry("queue", "tell", item, "Too late", code=1).err
    assert world.foundry("stats", "--json").json["landed_after_repair"] == 0


@pytest.mark.parametrize("now", [False, True], ids=["waits", "now"])
def test_a_message_during_the_gates_or_the_review_sends_it_back_using_no_repair(world, now):
    gating, reviewing = world.barrier("gating"), world.barrier("reviewing")
    gate = f"if grep -qs 1 work; then touch litter; {gating}; fi; ! grep -qs 3 work"
    repo = world.project("app", gates=[GATE | {"command": gate}], repairs=1)
    review = f"if grep -q 2 work; then {reviewing}; {says(DEFECT)}; else {says(COMPLETE)}; fi"
    world.agent(f"{KEEPS_PROMPT}; echo $FOUNDRY_ATTEMPT > work", review)
    item = world.submit()

    gating.wait()
    world.foundry("queue", "tell", item, "During the gates", *["--now"] * now)
    if not now:
        gating.open()
    reviewing.wait()
    world.agent(review=COMPLETE)
    world.foundry("queue", "tell", item, "During the review", *["--now"] * now)
    if not now:
        reviewing.open()

    if now:
        done = landed(world, item)
        assert causes(done) == ["first", "owner", "owner", "gates"]
        assert (repo.show("work"), "litter" in repo.git("ls-tree", "main")) == ("4", False)
        statuses = [it["status"] for it in done["agent_sessions"] if it["stage"] == "review"]
        assert statuses == ["interrupted", "ok"]
    else:  # The defect needs the one repair, so the message goes along with that.
        assert world.finished(item)["state"] == "preserved"
        assert causes(shown(world, item)) == ["first", "owner", "review"]
    assert "During the review" in (world.scripts / "prompt3").read_text()


def test_now_keeps_the_slot_the_work_and_the_feedback_and_counts_the_spend_once(world):
    gate = GATE | {"command": "! grep -s unmended work"}
    repo, working = world.project("app", gates=[gate], repairs=1), world.barrier()
    spends = """echo '{"cost_usd": 0.25}' > "$FOUNDRY_USAGE_FILE\""""
    stalls = f"{spends}; touch half; echo thinking; {working}; touch never"
    attempts = by_attempt("echo unmended-$((6*7)) > work", stalls, f"{spends}; echo blue > work")
    world.agent(f"{KEEPS_PROMPT}; {attempts}")
    item = world.submit()
    working.wait()
    world.agent(f"[ $FOUNDRY_WORK_ITEM = {item} ] || exit 1; {KEEPS_PROMPT}; {attempts}")
    behind = world.submit()

    world.foundry("queue", "tell", item, BLUE, "--now")

    done = landed(world, item)
    assert causes(done) == ["first", "gates", "owner"]
    assert {"half", "never", "work"} & set(repo.git("ls-tree", "main").split()) == {"half", "work"}
    prompt = (world.scripts / "prompt3").read_text()
    assert (prompt.count(BLUE), "unmended-42" in prompt) == (1, True)
    assert [it["status"] for it in done["agent_sessions"]] == ["ok", "interrupted", "ok", "ok"]
    assert world.query("SELECT total(usd) FROM agent_sessions") == [0.5]
    assert world.finished(behind)["started_at"] > world.item(item)["settled_at"]


def test_a_message_takes_a_change_out_of_the_merge_queue(world):
    changes = Changes(world)
    changes.line_up("ab")
    changes.wait_for_gates("a", "ab")
    changes.script("a", "echo blue > a.txt")

    world.foundry("queue", "tell", changes.ids["a"], BLUE)

    changes.wait_for_gates("b")
    assert [it["state"] for it in changes.finish().values()] == ["landed", "landed"]
    assert causes(shown(world, changes.ids["a"])) == ["first", "owner"]
    assert world.calls(changes.ids["a"]) == ["execution", "review"] * 2
    assert changes.repo.show("a.txt") == "blue"


def test_a_message_and_a_landing_cannot_both_come_first(world):
    """The engine never looks for a message here, so only the landing's own check can find it."""
    regating, pushing = world.barrier("regating"), world.barrier("pushing")
    gate = GATE | {"command": f"if [ -e arrival ]; then {regating}; fi"}
    repo = world.project("app", gates=[gate], push=True)
    repo.hook("pre-push", str(pushing))
    arrival = colleague_writes(repo, "arrival", "x")
    world.agent(f"echo $FOUNDRY_ATTEMPT > work; {by_attempt(arrival, 'true')}")
    usual, world.command = world.command, [sys.executable, "-c", NEVER_LOOKS]
    world.engine()
    world.command = usual
    item = world.submit()

    regating.wait()
    world.foundry("queue", "tell", item, BLUE)
    regating.open()
    pushing.wait()
    refused = world.foundry("queue", "tell", item, "Too late", code=1)
    pushing.open()

    assert "follow-up" in refused.err
    assert [message["text"] for message in landed(world, item)["messages"]] == [BLUE]
    assert repo.show("work") == "2"


def dies_at(world, *points):
    fatal = world.root / "fatal"
    fatal.write_text("\n".join(points))
    env = {"FOUNDRY_CRASH_LOG": str(world.root / "passed"), "FOUNDRY_CRASH_AT": str(fatal)}
    return world.spawn("headless", env=env)


def test_a_message_is_delivered_once_across_kills(world):
    world.project("app")
    working = world.barrier()
    world.agent(f"{KEEPS_PROMPT}; echo $FOUNDRY_ATTEMPT > work; " + by_attempt(working, "true"))
    item = world.submit("--offline")
    engine = dies_at(world, "Execute Plan/message: stored #1")
    working.wait()

    world.foundry("queue", "tell", item, BLUE, "--now", "--offline")

    assert engine.wait() == -9
    for point in ("message: delivered #1", "process: before #1", "process: spawned #1"):
        assert dies_at(world, f"Retry Execution/{point}").wait() == -9
    world.engine()
    assert causes(landed(world, item)) == ["first", "owner"]
    assert world.calls(item) == ["execution", "execution", "review"]
    assert (world.scripts / "prompt2").read_text().count(BLUE) == 1
    assert len(world.events("message_received", item)) == 1


def test_stopped_work_does_not_land_until_an_agent_has_had_the_message(world):
    repo, working = world.project("app"), world.barrier()
    world.agent(f"echo red > colour; {working}")
    stopped = world.submit()
    working.wait()
    world.foundry("queue", "tell", stopped, BLUE)
    world.foundry("queue", "stop", stopped)
    assert "queue resume" in world.foundry("queue", "tell", stopped, "More", code=1).err
    world.agent("echo blue > colour")

    landing = world.foundry("queue", "land", stopped, "--json").json

    assert (causes(landing), repo.show("colour")) == (["first", "owner"], "blue")
    assert all(BLUE in world.prompt(landing["id"], stage) for stage in ("execution", "review"))
    world.agent(review=DEFECT)
    revert = world.foundry("queue", "revert", landing["id"], "--reason", "No", "--json").json
    assert "messages" not in revert


def test_an_agent_asks_works_on_and_then_waits_without_its_slot(world):
    repo, working = world.project("app", questions=True), world.barrier()
    second = 'printf "And the name?\\r" >> "$FOUNDRY_QUESTION_FILE"'
    world.agent(by_attempt(f"{ASKS}; touch part; {working}; {second}", f"{ASKS}; touch rest"))
    world.home.pacing.write_text('{"max_running": 1}')
    with Receiver() as receiver:
        world.home.notifications.write_text(json.dumps({"urls": [receiver.url]}))
        item = world.submit()
        [alert] = until(lambda: receiver.received, "the alert")
        world.home.notifications.unlink()
    assert "Keep the old format?\n1. Keep it\n2. Drop it" in alert["message"]
    assert "question: Keep the old format?" in world.foundry("queue", "open").out
    assert "FOUNDRY_QUESTION_FILE" in world.prompt(item)
    assert "nobody can answer" not in world.prompt(item)
    assert not world.item(item).get("parked")

    working.open()
    until(lambda: world.item(item).get("aside"), "it to wait")
    script = (world.scripts / "execution").read_text()
    world.agent("touch other")
    world.task()
    world.agent(script)
    world.quiet()
    assert "no option 3" in world.foundry("queue", "tell", item, "3", code=1).err
    waiting = world.foundry("queue", "decide", item, "--decision", "2", code=3)
    assert "And the name?" in waiting.out
    done = world.foundry("queue", "decide", item, "--decision", "Call it Ada", "--json").json

    assert (done["id"], causes(done)) == (item, ["first", "owner"])
    assert {"part", "rest", "other"} <= set(repo.git("ls-tree", "main").split())
    for prompt in (world.prompt(item), world.prompt(item, "review")):
        assert 'Asked "Keep the old format?", the owner answered: Drop it' in prompt
        assert 'Asked "And the name?", the owner answered: Call it Ada' in prompt


def test_now_starts_a_workflows_node_again_and_a_late_message_comes_before_its_gates(world):
    repo, working, tool_runs = world.project("app"), world.barrier(), world.barrier("tool")
    nodes = {"make": {"type": "agent", "prompt": "Add a file"}, "wait": tool(str(tool_runs))}
    declare(world.home, nodes, worktree=True)
    told = 'grep -o "Say [a-z]*" "$scripts/$FOUNDRY_WORK_ITEM.execution.prompt" > told'
    world.agent(f"{told} || {{ {working}; }}")
    started = world.foundry("workflow", "run", "flow", "--project", "app", "--no-wait", "--json")
    item = started.json["id"]

    working.wait()
    world.foundry("queue", "tell", item, "Say one", "--now")
    tool_runs.wait()
    world.foundry("queue", "tell", item, "Say two")
    tool_runs.open()

    assert causes(landed(world, item)) == ["first", "owner"]
    assert world.calls(item) == ["execution"] * 3 + ["review"]
    assert repo.show("told") == "Say one\nSay two"
