"""What `foundry doctor` is told, with shell scripts standing in for the programs."""

import sys

import pytest

from engine.gateways.agents import agent_for
from stores.settings.agents import Agents
from tests.engine.gateways.agents.support import AgentHarness


def complaints(provider: str, **settings: object) -> dict[str, str]:
    checks = agent_for(
        provider, Agents.model_validate({"providers": {provider: settings}})
    ).checks()
    assert all(check.fix for check in checks if check.status != "ok")
    return {each.subject: f"{each.status}: {each.detail}" for each in checks if each.status != "ok"}


def test_a_missing_program_is_the_only_finding(harness: AgentHarness) -> None:
    assert complaints("claude") == {"claude": "problem: claude was not found"}


@pytest.mark.parametrize(
    ("script", "finding"),
    [("echo codex-cli 0.99.0", "warning: 0.99.0 is older"), ("exit 1", "does not start")],
)
def test_an_old_or_broken_cli(harness: AgentHarness, script: str, finding: str) -> None:
    harness.install("codex", script)

    assert finding in complaints("codex")["codex"]


def test_a_key_counts_as_a_login_only_if_it_is_passed(
    harness: AgentHarness, monkeypatch: pytest.MonkeyPatch
) -> None:
    harness.install("codex", 'echo 9.0.0; [ "$1" != login ]')
    monkeypatch.setenv("CODEX_API_KEY", "dummy")

    assert list(complaints("codex")) == ["codex login", "codex key"]
    assert complaints("codex", pass_env=["CODEX_API_KEY"]) == {}


@pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap is for Linux")
def test_the_sandbox_must_really_start(harness: AgentHarness) -> None:
    harness.install("claude", "echo 9.0.0")
    assert complaints("claude") == {"claude sandbox": "problem: bwrap and socat not found"}

    harness.install("socat")
    harness.install("bwrap", "echo No permission >&2; exit 1")
    assert complaints("claude") == {"claude sandbox": "problem: does not start: No permission"}
    assert complaints("claude", sandbox=False)["claude sandbox"].startswith("warning: turned off")


def test_a_command_is_unconfined_until_the_owner_vouches_for_it(harness: AgentHarness) -> None:
    harness.install("mine")

    assert list(complaints("mine", command=["mine"])) == ["mine sandbox"]
    assert complaints("mine", command=["mine"], confined=True) == {}
