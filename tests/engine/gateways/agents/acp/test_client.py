"""Foundry's client against a scripted agent, read back as the engine would read it."""

import asyncio
import io
import json
import os
import shlex

import pytest

from engine.gateways.agents import FailureKind, SessionFiles
from engine.gateways.agents.acp import client, pipes, recorder
from engine.gateways.agents.acp.order import Order, Rights
from engine.gateways.agents.streams import parse_line, read_result
from engine.gateways.agents.streams.acp import CHANNEL
from engine.gateways.agents.streams.common import lines_of
from engine.gateways.agents.transcript import (
    AgentText,
    Notice,
    Receipt,
    RunEnded,
    Thinking,
    ToolCall,
    ToolResult,
)
from stores.work.sessions import Usage
from tests.support.acp_agent import OPTIONS, Scripted, cost, say, tool, update

VERDICT = {"verdict": "complete"}
ANSWER = say(json.dumps(VERDICT))


class Run:
    def __init__(self, folder):
        self.folder, self.work = folder, folder / "work"
        self.files = SessionFiles(folder, "run")
        self.work.mkdir()

    async def __call__(self, *turns, script=None, command=None, stdin=None, **order):
        self.agent = Scripted(self.folder, execution=turns, **(script or {}))
        rights = Rights(edits=True, commands=True, folders=(self.work,))
        given = Order(directory=self.work, rights=rights, keep=True).but(**order)
        command = command or self.agent.command
        with self.files.transcript.open("wb") as output:
            ok = await client.carry_out(given, command, stdin or io.BytesIO(b"Do it."), output)
        result = read_result("acp", self.files, 0 if ok else 1)
        assert ok == (result.failure is None)
        return result

    @property
    def events(self):
        events = (it for line in lines_of(self.files.transcript) for it in parse_line("acp", line))
        return [event for event in events if event != Receipt("")]

    async def shows(self, event):
        while event not in self.events:
            await asyncio.sleep(0.01)

    def seen(self, text):
        """A step at which the agent waits for the text to reach the transcript."""
        found = shlex.join(["grep", "-q", text, str(self.files.transcript)])
        return {"sh": f"until {found}; do sleep 0.02; done"}


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setenv("FOUNDRY_STAGE", "execution")
    return Run(tmp_path)


def prints(text):
    return {"sh": f"printf '%s\\n' {shlex.quote(text)}"}


def stops(reason, **more):
    return {"result": {"stopReason": reason, **more}}


def fails(code, message):
    return {"error": {"code": code, "message": message}}


def choice(name, category, *values):
    options = [{"value": value, "name": value} for value in values]
    about = {"id": name, "name": name, "category": category, "type": "select"}
    return about | {"currentValue": values[0], "options": options}


async def test_pieces_are_joined_into_lines_that_stand_alone(run):
    plan = [{"content": "Look", "priority": "high", "status": "completed"}]
    edit = {"type": "diff", "path": "a.txt", "oldText": "old\n", "newText": "new\n"}
    result = await run(
        [
            *(say(text, "agent_thought_chunk") for text in ("Let me ", "see.")),
            update("plan", entries=plan),
            say('Not yet: {"verdict": "defect"}'),
            tool("echo hi", rawInput={"command": "echo hi"}),
            update("a_kind_of_the_future"),
            update("tool_call", toolCallId="e", title="Edit a.txt", kind="edit"),
            *[update("tool_call_update", toolCallId="e", status="completed", content=[edit])] * 2,
            *map(say, ("All ", "done \ud800.\n", '\n{"verdict"', ': "complete"}')),
        ]
    )

    assert run.events == [
        Notice("info", "Scripted 1.0"),
        Thinking("Let me see."),
        Notice("info", "Plan\n[x] Look"),
        AgentText('Not yet: {"verdict": "defect"}'),
        ToolCall("call-1", "execute", "echo hi", "echo hi"),
        ToolResult("call-1", "hi\n", False),
        ToolCall("e", "edit", "Edit a.txt", "Edit a.txt"),
        ToolResult("e", "--- a.txt\n+++ a.txt\n@@ -1 +1 @@\n-old\n+new", False),
        AgentText("All done ?.\n\n"),
        AgentText('{"verdict": "complete"}'),
        RunEnded(True),
    ]
    assert (result.text, result.answer) == ('All done ?.\n\n{"verdict": "complete"}', VERDICT)
    assert result.usage is None


async def test_the_transcript_keeps_up_with_an_agent_that_pauses_or_only_makes_progress(
    run, monkeypatch
):
    monkeypatch.setattr(recorder, "_QUIET_SECONDS", 0.01)
    steps = [say("Half a sent"), run.seen("Half a sent"), run.seen("heartbeat")]
    steps += [update("tool_call", toolCallId="t", title="Slow tool"), run.seen("Slow tool")]

    assert (await run(steps, heartbeat=0)).failure is None


@pytest.mark.parametrize(
    "later",
    [tool("true"), prints('{"jsonrpc": "2.0", "method": "sess'), {"sh": "printf '%05000d\\n' 0"}],
)
async def test_an_object_is_no_answer_if_work_or_a_lost_message_follows(run, monkeypatch, later):
    monkeypatch.setattr(client, "LINE_LIMIT", 2000)

    result = await run([ANSWER, later])

    assert (result.failure, result.answer) == (None, None)


async def test_a_banner_and_logging_on_stdout_are_shown_and_passed_over(run):
    start = [prints("\x1b[1mWelcome!\x1b[0m"), {"sh": "printf '\\377\\n\\n[1]\\n'; seq 100"}]

    result = await run([ANSWER, prints('{"level": 30}')], script={"start": start})

    assert result.answer == VERDICT
    warnings = [it.text for it in run.events if isinstance(it, Notice) and it.kind == "warning"]
    assert (warnings[0], len(warnings)) == ("The agent printed: Welcome!", 5)


@pytest.mark.parametrize(
    ("script", "kind", "words"),
    [
        ({"session/new": [fails(-32000, "Authentication required")]}, "auth", "Authentication"),
        ({"session/prompt": [fails(-32603, "It broke")]}, "fault", "It broke"),
        ({"session/prompt": [ANSWER, stops("refusal")]}, "refused", "refused"),
        ({"session/prompt": [ANSWER, stops("max_tokens")]}, "token_limit", "limit of tokens"),
        ({"session/prompt": [stops("max_turn_requests")]}, "token_limit", "model requests"),
        ({"session/prompt": [stops("cancelled")]}, "interrupted", "cancelled"),
        ({"session/prompt": [stops("bored")]}, "protocol", "stopReason"),
        ({"session/prompt": [ANSWER, {"exit": 0}]}, "interrupted", "exited with code 0"),
        ({"session/prompt": [{"sh": "kill -9 $PPID"}]}, "interrupted", "code -9"),
        ({"session/prompt": [{"error": "no"}]}, "protocol", "stopped answering"),
        ({"start": [{"exit": 7}]}, "fault", "exited with code 7"),
        ({"start": [prints("usage: agent"), {"exit": 0}]}, "protocol", "printed: usage: agent"),
        ({"start": [{"sh": "yes | head -20000"}]}, "protocol", "printed: y"),
        ({"initialize": [{"result": {"protocolVersion": 9}}]}, "protocol", "version 9"),
    ],
)
async def test_each_way_of_failing_is_told_apart(run, script, kind, words):
    result = await run(script=script)

    assert (result.failure.kind, result.answer) == (kind, None)
    assert words in result.failure.message
    assert result.failure.provider_unavailable == (kind == "auth")
    assert run.events[-1].ok is False


async def test_a_program_that_never_answers_or_cannot_start_is_given_up(run):
    silent = await run(command=["sh", "-c", "cat >/dev/null"], patience=0.1)
    absent = await run(command=[str(run.folder / "absent")])

    assert "opened no session in 0.1 s" in silent.failure.message
    assert "absent: No such file" in absent.failure.message


async def test_a_crash_is_noticed_though_a_child_keeps_the_pipe_open(run, monkeypatch):
    monkeypatch.setattr(pipes, "_LOOK_AT_PROCESS_SECONDS", 0.05)

    result = await run([{"sh": f"({run.seen('exit_code')['sh']}) &"}, {"exit": 3}])

    assert "exited with code 3" in result.failure.message


async def test_a_read_only_run_is_refused_and_told_to_carry_on(run):
    meddling = [tool("touch edited", "edit"), tool("touch ran"), tool("touch ../read", "read")]
    file = {"path": str(run.work / "written"), "content": "x"}
    meddling += [{"request": "fs/write_text_file", "params": file}]
    meddling += [{"request": "terminal/create", "params": {"command": "true"}}, tool("x", None)]

    result = await run(meddling, [ANSWER], rights=Rights())

    assert (list(run.work.iterdir()), (run.folder / "read").exists()) == ([], True)
    replies = [it for it in run.agent.received() if it.get("id") == "asked"]
    assert [it["result"]["outcome"]["optionId"] for it in replies if "result" in it] == [
        *("reject_once", "reject_once", "allow_once", "reject_once")
    ]
    assert [it["error"]["code"] for it in replies if "error" in it] == [-32601] * 2
    offered = run.agent.received("initialize")[0]["params"]["clientCapabilities"]
    assert not any([offered.get("terminal"), *offered.get("fs", {}).values()])
    assert result.refusals[0] == "touch edited (this run may only read)"
    assert ("Carry on without it" in run.agent.prompts()[1], result.answer) == (True, VERDICT)


async def test_an_agent_that_drops_a_refusal_is_cancelled_and_told_to_carry_on(run):
    asked = {"toolCall": {"toolCallId": "lost", "kind": "execute"}, "options": OPTIONS}
    deaf = [{"request": "session/request_permission", "params": asked}, {"until": "session/cancel"}]

    result = await run([*deaf, stops("cancelled")], [ANSWER], rights=Rights(), refusal_patience=0.1)

    assert ("Carry on without it" in run.agent.prompts()[1], result.answer) == (True, VERDICT)


@pytest.mark.parametrize(
    "naming",
    [
        {"locations": [{"path": "../outside"}]},
        {"rawInput": {"file_path": "~/outside"}},
        {"content": [{"type": "diff", "path": "/outside", "newText": ""}]},
    ],
)
async def test_an_edit_outside_the_worktree_is_refused_however_it_is_named(run, naming):
    inside = tool("touch inside", "edit", locations=[{"path": "inside"}])

    result = await run([inside, tool("touch outside", "edit", **naming)])

    assert [path.name for path in run.work.iterdir()] == ["inside"]
    assert "outside is not the agent's to change" in result.refusals[0]
    assert len(run.agent.prompts()) == 4, "it is reminded three times, and no more"


WITHIN = {"totalTokens": 130, "inputTokens": 100, "outputTokens": 30, "cachedReadTokens": 60}
APART = WITHIN | {"inputTokens": 40, "outputTokens": 20, "thoughtTokens": 10}
ONCE = Usage(input_tokens=40, cache_read_tokens=60, output_tokens=30)
TWICE = Usage(input_tokens=80, cache_read_tokens=120, output_tokens=60)
BY_REQUEST = update("token_usage", usage=WITHIN)


@pytest.mark.parametrize(
    ("steps", "usage", "is_total", "fault"),
    [
        ([cost(0.1), cost(0.3), stops("end_turn", usage=APART)], ONCE.but(cost_usd=0.3), 0, None),
        ([BY_REQUEST, BY_REQUEST, cost(0), stops("end_turn", usage=APART)], TWICE, 0, None),
        ([BY_REQUEST, *[cost(1, cumulativeUsage=WITHIN)] * 2], ONCE.but(cost_usd=1), 1, None),
        ([cost(0.5), {"exit": 1}], Usage(cost_usd=0.5), 0, None),
        ([cost(5, "credits")], None, 0, "its cost is in credits, not dollars"),
        ([cost(-1), stops("end_turn", usage="lots")], None, 0, "its cost is not an amount"),
    ],
)
async def test_usage_is_counted_once_however_it_is_reported(run, steps, usage, is_total, fault):
    result = await run(steps)

    assert (result.usage, result.usage_is_total, result.usage_fault) == (usage, is_total, fault)


async def test_a_turn_that_passes_the_cap_is_cancelled_unless_it_has_finished(run):
    until_cancelled = [{"until": "session/cancel"}, stops("cancelled")]
    capped = await run([cost(0.4), cost(1.2), *until_cancelled], max_usd=1)
    finished = await run([ANSWER, cost(1.2)], max_usd=1)
    resumed = await run([cost(5), cost(5.5), ANSWER], max_usd=1, conversation="earlier")

    assert (capped.failure.kind, capped.usage.cost_usd) == (FailureKind.BUDGET, 1.2)
    assert finished.answer == resumed.answer == VERDICT


@pytest.mark.parametrize(
    ("can", "method"),
    [
        ({"loadSession": True, "sessionCapabilities": {"resume": {}}}, "session/resume"),
        ({"loadSession": True}, "session/load"),
    ],
)
async def test_a_session_is_resumed_without_its_history_showing_again(run, can, method):
    history = [say("Said long ago."), tool("true", ask=False), BY_REQUEST, cost(2)]

    result = await run([say("New.")], script={"can": can, method: history}, conversation="old")

    assert run.agent.methods() == ["initialize", method, "session/prompt"]
    assert run.events[1:] == [AgentText("New."), RunEnded(True)]
    assert (result.conversation, result.usage) == ("old", None)


async def test_an_agent_that_cannot_resume_names_no_conversation(run):
    assert (await run([ANSWER], script={"can": {}})).conversation is None


async def test_a_session_that_nothing_will_continue_is_deleted(run):
    script = {"can": {"sessionCapabilities": {"resume": {}, "delete": {}}}}

    await run([ANSWER], script=script)
    assert "session/delete" not in run.agent.methods()
    await run([ANSWER], script=script | {"session/delete": [{"exit": 1}]}, keep=False)
    assert (run.agent.methods()[-1], run.events[-1]) == ("session/delete", RunEnded(True))


@pytest.mark.parametrize("cancelled", [stops("cancelled"), fails(-32603, "AbortError")])
async def test_a_message_waits_for_the_turn_to_end_unless_it_is_urgent(run, cancelled):
    go_on = run.folder / "go-on"
    first = [say("One.\n\n"), {"sh": f"until [ -e {go_on} ]; do sleep 0.02; done"}, cost(1)]
    second = [say("Two.\n\n"), {"until": "session/cancel"}, cancelled]
    outlet, inlet = os.pipe()
    with open(outlet, "rb") as stdin, open(inlet, "wb", buffering=0) as channel:
        running = asyncio.create_task(
            run(first, second, [ANSWER, cost(3)], stdin=stdin, takes_messages=True)
        )
        channel.write(CHANNEL.encode("prompt", "Do it."))
        await run.shows(AgentText("One.\n\n"))
        channel.write(CHANNEL.encode("a", "Use tabs."))
        go_on.touch()
        await run.shows(AgentText("Two.\n\n"))
        channel.write(CHANNEL.encode("b", "No, spaces.", urgent=True))
        channel.close()
        result = await running

    assert run.agent.prompts() == ["Do it.", "Use tabs.", "No, spaces."]
    assert run.agent.methods().count("session/cancel") == 1
    assert [it for it in run.events[1:] if not isinstance(it, AgentText)] == [
        *(Receipt("prompt"), RunEnded(True), Receipt("a"), Notice("info", "Interrupted")),
        *(Receipt("b"), RunEnded(True)),
    ]
    assert (result.answer, result.usage.cost_usd) == (VERDICT, 3)


async def test_the_model_and_effort_are_chosen_among_those_on_offer(run):
    options = [choice("m", "model", "small", "large"), choice("e", "thought_level", "low", "high")]

    chosen = await run([cost(1)], script={"options": options}, model="large", effort="high")
    unknown = await run(script={"options": options}, model="larg")
    await run([ANSWER], script={"options": options}, effort="max")

    asked = [it["params"]["value"] for it in run.agent.received("session/set_config_option")]
    assert (asked, chosen.usage.model) == (["large", "high", "larg"], "large")
    assert unknown.failure.kind is FailureKind.UNKNOWN_MODEL
    assert "'large'" in unknown.failure.message
