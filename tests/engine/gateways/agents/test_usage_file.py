"""The usage file of a program that is an agent, as programs really write it."""

import pytest

from tests.engine.gateways.agents.support import AgentHarness

REPORT = '{"cost_usd": 6, "output_tokens": 7}'


def read(harness: AgentHarness, content: str | bytes):
    harness.files.usage.parent.mkdir(parents=True, exist_ok=True)
    harness.files.usage.write_bytes(content.encode() if isinstance(content, str) else content)
    return harness.read("command", b"Done")


@pytest.mark.parametrize(
    "content",
    [
        *(REPORT.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-be")),
        "\r\n " + REPORT.replace(",", ",\r\n") + " \r\n",
        '{" Cost_USD ": 6, "OUTPUT_TOKENS": 7}',
        '{"cost_usd": " 6.00 ", "output_tokens": "7"}',
        '{"cost_usd": "$6", "output_tokens": 7.0}',
        '{"cost_usd": 6, "output_tokens": 7, "input_tokens": "lots"}',
        b'{"cost_usd": 6, "output_tokens": 7, "note": "caf\xe9"}',
        pytest.param(REPORT.replace("}", f', "log": "{"x" * 70_000}"}}'), id="long"),
    ],
)
def test_it_counts(harness: AgentHarness, content: str | bytes) -> None:
    usage = read(harness, content).usage
    assert (usage.cost_usd, usage.output_tokens, usage.input_tokens) == (6, 7, None)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("[6]", "object"),
        ('{"cost_usd": 6', "line 1"),
        ('{"cost_usd": 6, "cost_usd": 0}', "more than one"),
        ('{"cost": 6, "input_tokens": 7}', "no cost_usd"),
        *(
            (f'{{"cost_usd": {amount}, "input_tokens": 7}}', "not an amount")
            for amount in ("-6", "NaN", "Infinity", "true", '"6,50"', '"nan"')
        ),
    ],
)
def test_or_says_why_not(harness: AgentHarness, content: str, cause: str) -> None:
    result = read(harness, content)
    assert result.usage is None or result.usage.cost_usd is None
    assert cause in result.usage_fault
