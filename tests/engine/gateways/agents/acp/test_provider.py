"""An `acp` entry in agents.json, and what `doctor` says of it."""

import pytest

from engine.gateways.agents import Access, agent_for
from engine.gateways.agents.acp.order import Order
from stores.settings.agents import Agents
from tests.support.acp_agent import Scripted


def checks(**settings):
    agent = agent_for("mine", Agents.model_validate({"providers": {"mine": settings}}))
    return [(it.subject, it.status, it.detail) for it in agent.checks()]


@pytest.mark.parametrize("access", list(Access))
def test_the_client_is_ordered_by_the_runs_access_and_the_providers_settings(harness, access):
    settings = {"acp": ["codex", "--acp"], "network": False, "effort": {"high": "hard"}}

    launch = harness.prepare("codex", settings, access=access, max_usd=2)

    order = Order.model_validate_json(next(it for it in launch.argv if '"rights"' in it))
    assert launch.argv[-2:] == (str(harness.root / "bin/codex"), "--acp")
    assert (order.effort, order.max_usd, order.rights.network) == ("hard", 2, False)
    assert order.rights.edits == order.rights.commands == (access is Access.FULL)
    assert order.rights.folders[0] == harness.worktree
    assert order.model is None, "the built-in provider's models are not this one's"


def test_doctor_opens_a_session_and_sends_no_prompt(tmp_path):
    agent = Scripted(tmp_path, can={})

    found = checks(acp=agent.command, models={"deep": "large"}, confined=True)

    assert found[:3] == [
        ("mine", "ok", f"Scripted 1.0 at {agent.command[0]}"),
        ("mine login", "ok", "it opens a session, but cannot resume one"),
        ("mine models", "warning", "not offered: large"),
    ]
    assert agent.methods() == ["initialize", "session/new"]


def test_doctor_tells_apart_what_is_missing_logged_out_and_no_agent(tmp_path):
    refusal = {"error": {"code": -32000, "message": "Authentication required"}}
    logged_out = Scripted(tmp_path, **{"session/new": [refusal]}).command
    wrong_flag = ["/bin/sh", "-c", "echo no such flag >&2; exit 2"]

    assert checks(acp=["absent", "acp"]) == [("mine", "problem", "absent was not found")]
    assert checks(acp=logged_out)[0] == ("mine login", "problem", "not logged in")
    assert checks(acp=wrong_flag)[0] == (
        "mine",
        "problem",
        "/bin/sh opens no session: no such flag",
    )
