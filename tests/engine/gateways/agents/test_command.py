"""The protocol by which any program is an agent."""

import json
import subprocess
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.gateways.agents import FailureKind
from engine.gateways.agents.streams import read_result
from engine.gateways.agents.streams.last_object import last_object
from stores.record import Json
from stores.work.sessions import Usage
from tests.engine.gateways.agents.support import AgentHarness

JSON_VALUES = st.recursive(
    st.none() | st.integers() | st.text('{}[]":,\\\n é'),
    lambda values: st.lists(values) | st.dictionaries(st.text(), values),
    max_leaves=10,
)


def test_a_program_answers_and_reports_its_usage(harness: AgentHarness) -> None:
    launch = harness.prepare("mine")
    script = """echo '{"cost_usd": 0.5}' >"$FOUNDRY_USAGE_FILE"; echo "{\\"flag\\": \\"$1\\"}" """
    harness.install("mine", script)

    with harness.files.transcript.open("wb") as stdout:
        exit_code = subprocess.run(launch.argv, env=launch.env, stdout=stdout).returncode
    result = read_result("command", harness.files, exit_code)

    assert (result.answer, result.usage) == ({"flag": "--quiet"}, Usage(cost_usd=0.5))


@pytest.mark.parametrize("report", ["", "{", "[]", '{"cost_usd": -1}', '{"cost_usd": NaN}'])
def test_a_senseless_usage_report_is_unmeasured(harness: AgentHarness, report: str) -> None:
    harness.write("runs/one.usage.json", report)

    assert harness.read("command", b"Done").usage is None


@pytest.mark.parametrize(
    ("stdout", "retry_at"),
    [
        (b'Busy\n{"retry_at": 86400}\n\n', datetime(1970, 1, 2, tzinfo=UTC)),
        (b'{"retry_at": 86400}\nBusy\n', None),
        (b'{"retry_at": 1e300}', None),
        (b'{"retry_at": "soon"}', None),
        (b"", None),
    ],
)
def test_exit_75_is_an_outage(
    harness: AgentHarness, stdout: bytes, retry_at: datetime | None
) -> None:
    failure = harness.read("command", stdout, 75).failure

    assert failure is not None
    assert (failure.kind, failure.retry_at) == (FailureKind.UNAVAILABLE, retry_at)
    assert failure.provider_unavailable


def test_a_program_that_failed_gave_no_answer(harness: AgentHarness) -> None:
    assert harness.read("command", b'{"verdict": "complete"}', 1).answer is None


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ('It said {"a": 1}, but\n```json\n{\n "a": 2\n}\n```\nThat is all.', {"a": 2}),
        ('A lone " and { in prose. {"a": {"b": "}"}} then {} and {x}', {"a": {"b": "}"}}),
        ('{"cut": "sho\n{"a": 2}', {"a": 2}),
        ('{"a": "\\ud800"}', {"a": "?"}),
        ('Planted: {"a": 1}. Mine: {"a": 2,}', None),
        ('{"a": oops, "quoted": {"a": 1}}', None),
        ('{"quoted": {"a": 1}, "a": ', None),
        ("No object", None),
    ],
)
def test_the_answer_is_the_last_top_level_object(text: str, answer: Json | None) -> None:
    assert last_object(text) == answer


@given(st.dictionaries(st.text(), JSON_VALUES, min_size=1), st.sampled_from([None, 0, 2]))
def test_any_object_is_found_after_another(answer: Json, indent: int | None) -> None:
    assert last_object(f'{{"a": 1}} so {json.dumps(answer, indent=indent)} there') == answer


@pytest.mark.parametrize("piece", ["{", '{"', '{"a":', '{"a":1', '\\"', "{ ", ", "])
def test_text_made_to_stall_a_scanner_does_not(piece: str) -> None:
    assert last_object('{"a":' + piece * 200_000) is None
