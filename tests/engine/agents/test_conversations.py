"""Which conversation a repair continues, and what it is charged."""

from pathlib import Path

import pytest

from engine.agents.conversations import own_usage, to_continue
from engine.gateways.agents import AgentResult
from stores import times
from stores.work.sessions import AgentSession, Usage


def session(id_="one", **changes):
    return AgentSession(
        id=id_,
        project="app",
        provider="claude",
        stream="claude",
        stage="execution",
        transcript=Path("transcript"),
        started_at=times.now(),
        status="ok",
        kept=True,
        conversation="talk",
    ).but(**changes)


@pytest.mark.parametrize(
    ("later", "continued"),
    [
        ([], "one"),
        ([session("two")], "two"),
        ([session("review", stage="review", kept=False)], "one"),
        ([session("limit", status="unavailable")], "one"),
        ([session("lost", status="interrupted")], "one"),
        ([session("this run", status=None)], "one"),
        ([session("gone", status="agent_failed", failure="session_gone")], None),
        ([session("gone", status="agent_failed", failure="session_gone"), session("new")], "new"),
        ([session("fallback", provider="codex")], None),
        ([session("deleted", kept=False)], None),
        ([session("unnamed", conversation=None)], None),
    ],
)
def test_a_repair_continues_only_the_last_finished_work(later, continued):
    found = to_continue([session(), *later], "execution", "claude")
    assert (found and found.id) == continued


def total(usage):
    return AgentResult(usage=usage, usage_is_total=True, conversation="talk")


def test_a_running_total_is_charged_less_what_its_own_conversation_was():
    earlier = [
        session(usage=Usage(output_tokens=40, cost_usd=0.1)),
        session(usage=None),
        session(usage=Usage(output_tokens=20, cost_usd=0.1)),
        session(usage=Usage(output_tokens=5, cost_usd=0.05), conversation="another"),
    ]
    reported = Usage(output_tokens=100, cost_usd=0.3)
    assert own_usage(total(reported), earlier) == Usage(output_tokens=40, cost_usd=0.1)
    assert own_usage(AgentResult(usage=reported, conversation="talk"), earlier) == reported


def test_a_total_that_began_again_is_charged_in_full():
    reported = Usage(input_tokens=900, output_tokens=10)
    earlier = [session(usage=Usage(input_tokens=100, output_tokens=40))]
    assert own_usage(total(reported), earlier) == reported


def test_a_total_over_two_models_is_reduced_for_each():
    small, large = Usage(model="small", output_tokens=40), Usage(model="large", output_tokens=20)
    reported = Usage(output_tokens=60, by_model=(small, large))
    assert own_usage(total(reported), [session(usage=small)]) == Usage(
        output_tokens=20, by_model=(small.but(output_tokens=0), large)
    )
