"""What wakes the rule and a supervisor, and how a supervisor is set."""

import json

import pytest

from engine.agents.supervising.signs import Matched, Repeating, Signs
from engine.formations.workflows.language import library
from engine.gateways.agents.streams import parse_line
from engine.gateways.agents.streams.common import tool_call
from engine.gateways.agents.transcript import AgentText, Thinking, ToolResult
from stores.settings.supervisor import GIVING_UP


def signs_of(*runs):
    """Each run is a command and its output, which is a failure unless it is `ok`."""
    signs, found = Signs((), repeats=3), []
    for number, (command, output) in enumerate(runs):
        signs.read(tool_call(str(number), "Bash", {"command": command, "description": f"{number}"}))
        found.append(signs.read(ToolResult(str(number), output, is_error=output != "ok")))
    return [it for it in found if it]


RED = ("pytest", "1 failed")


@pytest.mark.parametrize(
    ("runs", "times"),
    [
        ([RED] * 2, []),
        ([RED] * 7, [3, 6]),
        ([RED, ("ls", "ok"), RED, ("make", "no rule"), RED], [3]),
        ([("pytest", f"<A at 0x7f{n}> 1 failed in 0.{n}s") for n in range(3)], [3]),
        ([("pytest", f"{n} failed") for n in (3, 2, 1)], []),
        ([RED, RED, ("pytest", "ok"), RED], []),
        ([(f"pytest {name}", "1 failed") for name in "abc"], []),
    ],
)
def test_only_one_command_failing_in_one_way_is_a_repeat(runs, times):
    assert signs_of(*runs) == [Repeating("pytest", each) for each in times]


def test_different_edits_of_one_file_are_no_repeat():
    signs = Signs((), repeats=2)
    for old in "ab":
        signs.read(tool_call(old, "Edit", {"file_path": "a.py", "old_string": old}))
        assert signs.read(ToolResult(old, "not found", is_error=True)) is None


@pytest.mark.parametrize("code", [0, 2])
def test_opencode_reports_a_failed_command_only_by_its_exit_code(code):
    state = {"status": "completed", "input": {"command": "make"}, "metadata": {"exit": code}}
    line = json.dumps({"type": "tool_use", "part": {"tool": "bash", "state": state}})
    assert parse_line("opencode", line.encode())[1].is_error is bool(code)


@pytest.mark.parametrize(
    ("event", "line"),
    [
        (AgentText("Hm.\nI am Giving Up here."), "I am Giving Up here."),
        (
            tool_call("1", "Bash", {"command": "git commit --no-verify"}),
            "Bash git commit --no-verify",
        ),
        (ToolResult("1", "impossible state", is_error=True), "impossible state"),
        (ToolResult("1", "a file that says impossible", is_error=False), None),
        (Thinking("impossible?"), None),
        (AgentText("All the tests pass."), None),
    ],
)
def test_a_pattern_is_tried_on_words_calls_and_failures(event, line):
    assert Signs(GIVING_UP, 0).read(event) == (line and Matched(line))


def test_a_pattern_that_would_backtrack_for_ever_does_not():
    assert Signs(["(a+)+$"], 0).read(AgentText("a" * 5000 + "!")) is None


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("policy: [a]", "policy"),
        ("provider: 3", "provider"),
        ("tier: huge", "tier"),
        ("wake_on: ['(']", "'(' is not a regular expression: unclosed group"),
        ("after_pause: soon", "soon"),
        ("cooldown: -1", "cooldown"),
        ("max_looks: 0", "max_looks"),
        ("max_usd: $1", "max_usd"),
        ("may_stop: 2", "may_stop"),
        ("enabled: 2", "enabled"),
        ("max_look: 2", "max_looks"),
    ],
)
def test_each_key_of_a_supervisor_is_refused_with_its_line(home, tmp_path, written, said):
    path = tmp_path / "watched.yaml"
    path.write_text(
        "name: watched\nworktree: true\nstart: fix\nedges: [{from: fix, to: done}]\nnodes:\n"
        f"  fix:\n    type: agent\n    prompt: Fix\n    supervisor:\n      {written}\n"
        "    notice_repeats: 1\n"
    )
    with pytest.raises(library.InvalidWorkflow) as raised:
        library.load(home, path)
    of_supervisor, of_rule = raised.value.faults
    assert (of_supervisor.line, of_rule.line) == (10, 11)
    assert said in of_supervisor.message
    assert "2 or more" in of_rule.message
