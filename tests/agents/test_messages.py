"""The real CLIs take their owner's messages, and ask questions from inside their sandboxes."""

import threading

import pytest

from tests.agents.clis import agents_json
from tests.agents.model_script import Shell, Text
from tests.agents.test_repairs import (
    OBJECTIVE,
    Author,
    executions,
    prompt_of,
    replies_charged,
    saved_conversations,
)
from tests.stories.test_telling import causes, dies_at, landed
from tests.support.waiting import until

pytestmark = pytest.mark.agents

BLUE = "/cost is no command: paint it “bleu céleste”"
RECOLLECTION = "I chose red because of the tide tables."
ASKS = """echo '{"question": "Which colour?"}' >> "$FOUNDRY_QUESTION_FILE"; echo red > colour"""
MENDS = (Shell("echo blue > colour"), Text("It is blue."))
only_claude = pytest.mark.parametrize("provider", ["claude"], indirect=True)


@pytest.fixture
def repo(world, provider):
    made = world.project("app", questions=True)
    world.providers(**agents_json(provider)["providers"])
    world.register("app", agent=provider)
    return made


class Pause:
    """A model that is slow to give this reply."""

    def __init__(self, reply):
        self.reply, self.reached, self.over = reply, threading.Event(), threading.Event()

    def __call__(self):
        self.reached.set()
        self.over.wait(120)
        return self.reply


def transcript_has(world, text):
    found = world.home.agent_sessions.glob("*.jsonl")
    return any(text in each.read_text() for each in found)


@only_claude
def test_claude_takes_a_message_mid_run_once_though_engines_die_around_it(world, repo, serve):
    thinking, writing = Pause(Shell("echo red > colour")), Pause(MENDS[0])
    author = Author(thinking, writing, MENDS[1])
    serve(author)
    item = world.submit("--offline", objective=OBJECTIVE)
    engine = dies_at(world, "Execute Plan/message: stored #1")
    until(thinking.reached.is_set, "the first request")

    [sent] = world.foundry("queue", "tell", item, BLUE, "--offline", "--json").json["messages"]

    assert engine.wait() == -9  # Between storing and delivering.
    engine = dies_at(world, "Execute Plan/message: delivered #1")
    until(lambda: transcript_has(world, sent["id"]), "claude to queue it")
    thinking.over.set()
    assert engine.wait() == -9  # Between delivering and recording.
    assert not world.events("message_received", item)
    world.engine()
    until(lambda: world.events("message_received", item), "its receipt")
    writing.over.set()

    done = landed(world, item)
    assert (causes(done), repo.show("colour")) == (["first"], "blue")
    assert [request.context.count(BLUE) for request in author.requests] == [0, 1, 1]
    assert BLUE in author.reviews[0].prompt
    [session], [message] = executions(done), done["messages"]
    assert (message["session_id"], message["mid_run"]) == (session["id"], True)
    log = world.foundry("queue", "log", item).out
    assert log.index("echo red") < log.index(f"{BLUE}  (received)") < log.index("echo blue")
    assert OBJECTIVE not in log


def test_an_answer_continues_the_conversation_of_an_agent_that_finished_first(world, repo, serve):
    author = Author(Shell(ASKS), Text(RECOLLECTION), *MENDS)
    serve(author)
    waiting = world.task(objective=OBJECTIVE, code=3)
    assert [question["text"] for question in waiting["questions"]] == ["Which colour?"]

    world.foundry("queue", "tell", waiting["id"], BLUE)

    done = landed(world, waiting["id"])
    assert (causes(done), repo.show("colour")) == (["first", "owner"], "blue")
    first, second = executions(done)
    assert second["continues"] == first["id"]
    assert OBJECTIVE not in prompt_of(second)
    assert RECOLLECTION in author.requests[2].context
    assert author.requests[2].context.count(BLUE) == 1
    assert [replies_charged(it) for it in (first, second)] == [2, 2]
    assert saved_conversations() == []


def test_now_interrupts_a_command_and_every_reply_is_charged_once(world, repo, provider, serve):
    author = Author(Shell("echo red > colour"), Shell("touch began; sleep 600"), *MENDS)
    serve(author)
    item = world.submit(objective=OBJECTIVE)
    until(lambda: list(world.home.worktrees.glob("*/*/began")), "the command to begin")

    world.foundry("queue", "tell", item, BLUE, "--now")

    done = landed(world, item)
    assert repo.show("colour") == "blue"
    assert causes(done) == (["first"] if provider == "claude" else ["first", "owner"])
    resumed = author.requests[2].context
    assert (resumed.count(BLUE), resumed.count(OBJECTIVE), "echo red" in resumed) == (1, 1, True)
    assert sum(replies_charged(it) for it in executions(done)) == len(author.requests) == 4
