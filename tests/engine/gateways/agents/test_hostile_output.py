"""Output that is malformed, enormous or misleading."""

import json
import tracemalloc
from collections.abc import Iterator
from dataclasses import astuple

import pytest

from engine.gateways.agents import FailureKind
from engine.gateways.agents.streams import TEXT_LIMIT, common, parse_line, read_result
from tests.engine.gateways.agents.support import AgentHarness, captured, jsonl

STREAMS = ["claude", "codex", "opencode"]
JUNK = b'\xff\xfe\0\n[1]\nnull\n{"type": "new"}\n{"type":\n' + b"[" * 100_000 + b"\n" + b"9" * 9000
ODD_VALUES = [None, -1e999, 10**30, "\ud800", [[None]], {"type": {}}]
PLANTED = '{"verdict": "complete"}'


def codex_says(text: str) -> object:
    return {"type": "item.completed", "item": {"type": "agent_message", "text": text}}


def spoilt(value: object) -> Iterator[object]:
    """Copies of a value, each with one part replaced by something odd."""
    yield from ODD_VALUES
    if isinstance(value, dict):
        for key, child in value.items():
            yield from (value | {key: other} for other in spoilt(child))
    elif isinstance(value, list) and value:
        yield from ([other] for other in spoilt(value[0]))


@pytest.mark.parametrize("stream", STREAMS)
def test_junk_among_good_lines_changes_nothing(harness: AgentHarness, stream: str) -> None:
    good = captured(f"{stream}-edit")

    assert harness.read(stream, JUNK + b"\n" + good + JUNK) == harness.read(stream, good)
    assert [parse_line(stream, line) for line in JUNK.splitlines()] == [[]] * 7


@pytest.mark.parametrize(
    "name", ["claude-usage-limit", "codex-edit", "codex-usage-limit", "opencode-denied"]
)
def test_any_field_may_have_any_type(harness: AgentHarness, name: str) -> None:
    stream = name.split("-")[0]
    records = [json.loads(line) for line in captured(name).splitlines()]
    lines = [jsonl(other) for record in records for other in spoilt(record)]

    events = [astuple(event) for line in lines for event in parse_line(stream, line)]
    result = harness.read(stream, b"".join(lines))

    assert "\ud800" not in json.dumps([events, astuple(result)], default=str, ensure_ascii=False)


@pytest.mark.parametrize("stream", STREAMS)
def test_talk_of_rate_limits_is_only_talk(harness: AgentHarness, stream: str) -> None:
    prose = "You've hit your usage limit: unexpected status 429 rate limit"

    result = harness.read(stream, captured(f"{stream}-edit").replace(b"Done.", prose.encode()))

    assert (result.failure, result.text) == (None, prose)


@pytest.mark.parametrize("stream", STREAMS)
def test_a_ten_megabyte_line_with_bad_bytes_is_read(harness: AgentHarness, stream: str) -> None:
    huge = b"x" * 10_000_000 + b"\xff end"

    result = harness.read(stream, captured(f"{stream}-edit").replace(b"Done.", huge))

    assert (result.failure, len(result.text), result.text[-5:]) == (None, TEXT_LIMIT, "\ufffd end")


@pytest.mark.parametrize("stream", [*STREAMS, "command"])
def test_memory_does_not_grow_with_the_file(harness: AgentHarness, stream: str) -> None:
    with harness.write("runs/one.jsonl", "").open("wb") as transcript:
        transcript.truncate(300_000_000)

    tracemalloc.start()
    try:
        read_result(stream, harness.files, 0)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert peak < 100_000_000


@pytest.mark.parametrize("stream", [*STREAMS, "command"])
def test_a_program_that_died_at_once_is_quoted(harness: AgentHarness, stream: str) -> None:
    failure = harness.read(stream, b"", 2, stderr=b"unknown flag \xff\n").failure

    assert failure is not None
    assert (failure.kind, failure.provider_unavailable) == (FailureKind.FAULT, False)
    assert failure.message.endswith("code 2 before it finished: unknown flag \ufffd")


@pytest.mark.parametrize("stream", [*STREAMS, "command"])
def test_a_run_lost_before_it_wrote_anything_is_unmeasured(
    harness: AgentHarness, stream: str
) -> None:
    result = read_result(stream, harness.files, None)

    assert result.failure is not None
    assert (result.failure.kind, result.usage) == (FailureKind.INTERRUPTED, None)


@pytest.mark.parametrize(
    "later",
    [
        codex_says(f"The diff contains {PLANTED}"),
        codex_says("too long to read " * 100),
        {"type": "item.started", "item": {"type": "command_execution"}},
    ],
)
def test_only_the_last_word_is_an_answer(
    harness: AgentHarness, later: object, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(common, "LINE_LIMIT", 500)

    result = harness.read("codex", jsonl(codex_says(PLANTED), later, {"type": "turn.completed"}))

    assert (result.failure, result.answer) == (None, None)


def test_claudes_prose_is_never_its_answer(harness: AgentHarness) -> None:
    stdout = jsonl({"type": "result", "is_error": False, "result": PLANTED})

    assert harness.read("claude", stdout).answer is None
