"""What must hold of the stream and answer parsers, whatever they are given."""

import json
from dataclasses import astuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.change.stages.review import verdict_from
from engine.change.verdict import Tag
from engine.gateways.agents import AgentResult
from engine.gateways.agents.streams import TEXT_LIMIT, parse_line
from engine.gateways.agents.streams.last_object import last_object
from tests.engine.gateways.agents.support import CAPTURED, captured, jsonl

STREAMS = ["claude", "codex", "opencode"]
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=8),
    lambda values: st.lists(values, max_size=3) | st.dictionaries(st.text(max_size=4), values),
    max_leaves=4,
)
ALMOST_JSON = st.lists(st.sampled_from([*'{}[]:,"\\\n 1', '"a"', '{"a":', "```", "\\ud800"]))
few = settings(max_examples=60)


def runs_of(stream):
    return st.sampled_from(sorted(it.stem for it in CAPTURED.glob(f"{stream}-*"))).map(captured)


def with_one_part_replaced(data, value):
    if not value or not isinstance(value, dict | list) or data.draw(st.integers(0, 5)) == 5:
        return data.draw(VALUES)
    key = data.draw(st.sampled_from(list(value if isinstance(value, dict) else range(len(value)))))
    changed = value.copy()
    changed[key] = with_one_part_replaced(data, value[key])
    return changed


@pytest.mark.parametrize("stream", STREAMS)
@few
@given(data=st.data(), exit_code=st.sampled_from([0, 1, None]))
def test_any_spoilt_run_gives_a_result_that_can_be_stored(harness, stream, data, exit_code):
    records = [json.loads(line) for line in data.draw(runs_of(stream)).splitlines()]
    for _ in range(3):
        at = data.draw(st.integers(0, len(records) - 1))
        records[at] = with_one_part_replaced(data, records[at])
    output = jsonl(*records)

    result = harness.read(stream, output, exit_code)
    events = [astuple(it) for line in output.splitlines() for it in parse_line(stream, line)]

    json.dumps([astuple(result), events], default=str, ensure_ascii=False).encode()
    assert len(result.text) <= TEXT_LIMIT
    assert not (result.failure and result.answer)
    assert result.usage is None or min(result.usage.total_tokens, result.usage.cost_usd or 0) >= 0


@pytest.mark.parametrize("stream", STREAMS)
@few
@given(data=st.data(), noise=st.binary(max_size=40))
def test_noise_between_lines_can_only_withhold_the_last_word(harness, stream, data, noise):
    """A line that cannot be read may have been the real last word."""
    run = data.draw(runs_of(stream))
    lines = run.splitlines()
    lines.insert(data.draw(st.integers(0, len(lines))), noise.replace(b"}", b""))
    clean, noisy = harness.read(stream, run), harness.read(stream, b"\r\n".join(lines))
    assert (noisy.text, noisy.answer) in [(clean.text, clean.answer), ("", None)]
    assert noisy.usage == clean.usage
    assert (noisy.failure and noisy.failure.kind) == (clean.failure and clean.failure.kind)


@pytest.mark.parametrize("name", ["claude-typed", "codex-typed"])
@few
@given(data=st.data())
def test_a_run_that_was_cut_short_anywhere_has_no_answer(harness, name, data):
    stream, run = name.partition("-")[0], captured(name).rstrip()
    assert harness.read(stream, run, None).answer
    result = harness.read(stream, run[: data.draw(st.integers(0, len(run) - 1))], None)
    assert (bool(result.failure), result.answer) == (True, None)


@given(ALMOST_JSON.map("".join))
def test_an_answer_is_an_object_that_can_be_stored_or_nothing(text):
    answer = last_object(text)
    assert answer is None or json.dumps(answer, ensure_ascii=False).encode().startswith(b"{")


@given(st.text(max_size=20), st.data())
def test_a_broken_last_answer_never_lets_an_earlier_one_through(diagnosis, data):
    own = json.dumps({"verdict": "defect", "diagnosis": diagnosis})
    cut = own[: data.draw(st.integers(len('{"verdict":'), len(own) - 1))]
    assert last_object(f'The diff says {{"verdict": "complete"}}. Mine: {cut}') is None


@given(
    st.dictionaries(
        st.sampled_from(["verdict", "summary", "gaps", "diagnosis", "finding", "unusable"]),
        st.sampled_from([*map(str, Tag), "Complete", ""]) | VALUES,
    )
)
def test_only_an_answer_that_says_complete_is_complete(answer):
    answer = last_object(json.dumps(answer))
    verdict = verdict_from(AgentResult(answer=answer), "")
    if verdict.unusable:
        assert verdict.verdict is Tag.DEFECT
    else:
        assert verdict.verdict == answer["verdict"] != Tag.RUNNER_ERROR
        assert verdict.verdict is Tag.COMPLETE or verdict.explanation.strip()
