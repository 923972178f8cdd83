import pytest

from engine.gateways.agents import TranscriptEvent
from engine.gateways.agents.streams import parse_line
from engine.gateways.agents.transcript import (
    AgentText,
    Notice,
    RunEnded,
    Thinking,
    ToolCall,
    ToolResult,
)
from tests.engine.gateways.agents.support import CAPTURED, AgentHarness, captured, jsonl

NAMES = sorted(path.stem for path in CAPTURED.iterdir())
ENDED_DURING_A_CALL = ("claude-budget", "codex-sigterm")


def events(name: str) -> list[TranscriptEvent]:
    stream = name.split("-")[0]
    return [event for line in captured(name).splitlines() for event in parse_line(stream, line)]


@pytest.mark.parametrize("name", NAMES)
def test_a_transcript_agrees_with_the_result(harness: AgentHarness, name: str) -> None:
    seen = events(name)
    outcomes = [event.ok for event in seen if isinstance(event, RunEnded)]
    calls = [event.id for event in seen if isinstance(event, ToolCall)]
    results = [event.id for event in seen if isinstance(event, ToolResult)]

    succeeded = harness.read(name.split("-")[0], captured(name)).failure is None

    assert (outcomes[-1:] == [True]) is succeeded
    assert results == (calls[:-1] if name in ENDED_DURING_A_CALL else calls)


@pytest.mark.parametrize(
    ("name", "calls"),
    [
        ("claude-edit", ["echo hello > greeting.txt", "/srv/example/worktree/notes.txt"]),
        (
            "codex-edit",
            ["/bin/bash -c 'echo hello > greeting.txt'", "add /srv/example/worktree/notes.txt"],
        ),
        ("opencode-edit", ["echo hello > greeting.txt"]),
    ],
)
def test_an_edit_reads_alike_from_every_provider(name: str, calls: list[str]) -> None:
    *work, text, outcome = events(name)

    assert [type(event) for event in work] == [ToolCall, ToolResult] * len(calls)
    assert [event.summary for event in work if isinstance(event, ToolCall)] == calls
    assert (text, outcome) == (AgentText("Done."), RunEnded(True))


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("claude-bad-key", "retry"),
        ("claude-denied", "refusal"),
        ("claude-typed-missing", "info"),
        ("codex-recovered", "retry"),
        ("codex-unknown-model", "warning"),
    ],
)
def test_what_the_cli_says_is_a_notice(name: str, kind: str) -> None:
    assert {event.kind for event in events(name) if isinstance(event, Notice)} == {kind}


def test_an_api_error_is_not_put_in_the_agents_mouth() -> None:
    assert events("claude-no-credit") == [RunEnded(False, "Credit balance is too low")]


def claude(speaker: str, **block: object) -> object:
    return {"type": speaker, "message": {"content": [block]}}


@pytest.mark.parametrize(
    ("stream", "record", "event"),
    [
        ("claude", claude("assistant", type="thinking", thinking="Hm"), Thinking("Hm")),
        (
            "claude",
            claude("assistant", type="tool_use", id="a", name="Bash", input={"command": "x\ny"}),
            ToolCall("a", "Bash", "x y", "x\ny"),
        ),
        (
            "claude",
            claude(
                "user",
                type="tool_result",
                tool_use_id="a",
                is_error=True,
                content=[{"type": "text", "text": "See"}, {"type": "image"}],
            ),
            ToolResult("a", "See\n[image]", True),
        ),
        (
            "codex",
            {"type": "item.completed", "item": {"type": "reasoning", "text": "Hm"}},
            Thinking("Hm"),
        ),
        ("opencode", {"type": "reasoning", "part": {"text": "Hm"}}, Thinking("Hm")),
        ("command", 42, AgentText("42")),
    ],
)
def test_one_line(stream: str, record: object, event: TranscriptEvent) -> None:
    assert parse_line(stream, jsonl(record)) == [event]
