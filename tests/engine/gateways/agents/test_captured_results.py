"""Every stream captured from a real CLI is read for what it was."""

import os
from datetime import UTC, datetime

import pytest

from engine.gateways.agents import FailureKind as Kind
from engine.gateways.agents.streams import read_result
from stores.work.sessions import Usage
from tests.engine.gateways.agents.support import CAPTURED, AgentHarness, captured

# The exit code, the failure, and how many replies were billed (None if that is not reported).
CASES: dict[str, tuple[int | None, Kind | None, int | None]] = {
    "claude-bad-key": (1, Kind.AUTH, 0),
    "claude-budget": (1, Kind.BUDGET, 3),
    "claude-denied": (0, None, 2),
    "claude-edit": (0, None, 3),
    "claude-no-credit": (1, Kind.BILLING, 0),
    "claude-no-sandbox": (1, Kind.SANDBOX, 0),
    "claude-not-logged-in": (1, Kind.AUTH, 0),
    "claude-overloaded": (1, Kind.SERVER, 0),
    "claude-rate-limit": (1, Kind.RATE_LIMIT, 0),
    "claude-refused": (1, Kind.SERVER, 0),
    "claude-resume-unknown": (1, Kind.FAULT, 0),
    "claude-resumed": (0, None, 1),
    "claude-server-error": (1, Kind.SERVER, 0),
    "claude-sigint": (0, Kind.INTERRUPTED, 1),
    "claude-sigterm": (143, Kind.INTERRUPTED, 1),
    "claude-two-results": (0, None, 3),
    "claude-typed-invalid": (1, Kind.INVALID_ANSWER, 5),
    "claude-typed-missing": (0, None, 2),
    "claude-typed": (0, None, 2),
    "claude-unknown-model": (1, Kind.UNKNOWN_MODEL, 0),
    "claude-usage-limit": (1, Kind.USAGE_LIMIT, 1),
    "codex-bad-key": (1, Kind.AUTH, None),
    "codex-denied": (0, None, 2),
    "codex-edit": (0, None, 3),
    "codex-no-credit": (1, Kind.BILLING, None),
    "codex-not-logged-in": (1, Kind.AUTH, None),
    "codex-overloaded": (1, Kind.SERVER, None),
    "codex-rate-limit": (1, Kind.RATE_LIMIT, None),
    "codex-recovered": (0, None, 1),
    "codex-refused-forever": (None, Kind.INTERRUPTED, None),
    "codex-refused": (1, Kind.SERVER, None),
    "codex-resumed": (0, None, 8),
    "codex-server-error": (1, Kind.SERVER, None),
    "codex-sigterm": (1, Kind.INTERRUPTED, None),
    "codex-typed-missing": (0, None, 1),
    "codex-typed": (0, None, 2),
    "codex-unknown-model": (0, None, 2),
    "codex-usage-limit-days": (1, Kind.USAGE_LIMIT, None),
    "codex-usage-limit": (1, Kind.USAGE_LIMIT, None),
    "opencode-bad-key": (1, Kind.AUTH, None),
    "opencode-denied": (0, Kind.INTERRUPTED, 2),
    "opencode-edit": (0, None, 2),
    "opencode-json-text": (0, None, 1),
    "opencode-not-logged-in": (1, Kind.AUTH, None),
    "opencode-refused": (1, Kind.SERVER, None),
    "opencode-server-error": (1, Kind.SERVER, None),
    "opencode-sigterm": (-15, Kind.INTERRUPTED, None),
}
VERDICT = {"verdict": "approve", "summary": "The change is correct."}
ANSWERED = ("claude-typed", "codex-typed", "opencode-json-text")
REFUSALS = {
    "claude-denied": ("Bash: echo hello > greeting.txt",),
    "opencode-denied": ("write: /srv/example/outside/w",),
}


@pytest.mark.parametrize("name", sorted(path.stem for path in CAPTURED.iterdir()))
def test_a_captured_stream(harness: AgentHarness, name: str) -> None:
    exit_code, kind, replies = CASES[name]

    result = harness.read(name.split("-")[0], captured(name), exit_code)

    assert (result.failure and result.failure.kind) == kind
    assert result.failure.message if result.failure else result.text
    assert result.answer == (VERDICT if name in ANSWERED else None)
    assert result.refusals == REFUSALS.get(name, ())
    assert (result.usage and (result.usage.input_tokens or 0) / 100) == replies


@pytest.mark.parametrize(
    ("stream", "replies", "cost", "model"),
    [
        ("claude", 3, 0.00375, "claude-opus-5-6"),
        ("codex", 3, None, None),
        ("opencode", 2, 0.002175, None),
    ],
)
def test_input_counts_do_not_overlap(
    harness: AgentHarness, stream: str, replies: int, cost: float | None, model: str | None
) -> None:
    assert harness.read(stream, captured(f"{stream}-edit")).usage == Usage(
        input_tokens=100 * replies,
        cache_read_tokens=1000 * replies,
        cache_write_tokens=50 * replies,
        output_tokens=20 * replies,
        cost_usd=cost,
        model=model,
    )


@pytest.mark.parametrize("increments", [b"model_usage_since_last_result", b"absent"])
def test_running_totals_are_counted_once(harness: AgentHarness, increments: bytes) -> None:
    stdout = captured("claude-two-results").replace(b"model_usage_since_last_result", increments)

    result = harness.read("claude", stdout)

    assert result.usage is not None
    assert (result.text, result.usage.cost_usd) == ("Second.", pytest.approx(0.00375))


def test_a_killed_claude_reports_its_input_and_invents_no_cost(harness: AgentHarness) -> None:
    usage = harness.read("claude", captured("claude-sigterm"), None).usage

    assert usage is not None
    assert (usage.cache_read_tokens, usage.output_tokens, usage.cost_usd) == (1000, None, None)


@pytest.mark.parametrize(
    ("name", "reset"),
    [
        ("claude-usage-limit", datetime(2026, 12, 25, 18, 25, 42, tzinfo=UTC)),
        # codex gives local time, rounded down to the minute.
        ("codex-usage-limit", datetime(2026, 3, 7, 18, 26).astimezone()),
        ("codex-usage-limit-days", datetime(2026, 12, 28, 18, 26).astimezone()),
    ],
)
def test_a_usage_limit_says_when_it_ends(harness: AgentHarness, name: str, reset: datetime) -> None:
    written = datetime(2026, 3, 7, 15, 0).astimezone().timestamp()
    os.utime(harness.write("runs/one.jsonl", captured(name).decode()), (written, written))

    failure = read_result(name.split("-")[0], harness.files, 1).failure

    assert failure is not None
    assert (failure.retry_at, failure.provider_unavailable) == (reset, True)


def test_what_codex_refused_is_found_in_its_log(harness: AgentHarness) -> None:
    refusal = "patch rejected: writing is blocked by read-only sandbox"
    log = f"WARNING: other\n2026-12-25T16:41:32Z ERROR codex_core::tools::router: error={refusal}\n"

    result = harness.read("codex", captured("codex-denied"), stderr=log.encode() * 2)

    assert (result.failure, result.refusals) == (None, (refusal,))


@pytest.mark.parametrize("stream", ["claude", "codex", "opencode"])
def test_an_agent_that_finished_but_had_to_be_ended_succeeded(
    harness: AgentHarness, stream: str
) -> None:
    assert harness.read(stream, captured(f"{stream}-edit"), None).failure is None


@pytest.mark.parametrize(
    ("stream", "conversation", "is_total"),
    [
        ("claude", "11111111-2222-4333-8444-555555555555", False),
        ("codex", "01a2adcf-6300-7f72-8f8d-60a032332ec3", True),
    ],
)
def test_a_continued_run_names_its_conversation_and_says_what_its_usage_covers(
    harness: AgentHarness, stream: str, conversation: str, is_total: bool
) -> None:
    output = captured(f"{stream}-resumed")
    result = harness.read(stream, output)
    assert (result.conversation, result.usage_is_total) == (conversation, is_total)
    assert harness.read(stream, output.replace(conversation.encode(), b"*")).conversation is None
