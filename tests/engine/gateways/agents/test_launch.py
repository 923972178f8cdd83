"""How each provider's process is described."""

import json
import tomllib

import pytest

from engine.gateways.agents import Access, Launch, agent_for
from engine.gateways.agents.agent import OPENING
from engine.gateways.agents.codex_config import filled_in
from engine.gateways.environment import NO_PUSH_URL
from stores.errors import FoundryError, NotFound
from stores.record import Json
from stores.settings.agents import Agents, Effort
from tests.engine.gateways.agents.support import AgentHarness, after

every_provider = pytest.mark.parametrize("provider", ["claude", "codex", "opencode", "mine"])


def codex_config(launch: Launch) -> Json:
    pairs = zip(launch.argv, launch.argv[1:], strict=False)
    return tomllib.loads("\n".join(value for flag, value in pairs if flag == "-c"))


@every_provider
def test_every_provider_learns_its_job_and_cannot_push(
    harness: AgentHarness, provider: str
) -> None:
    launch = harness.prepare(provider, stage="review", access=Access.READ_ONLY, answer_schema={})

    names = ("STAGE", "ACCESS", "PROJECT", "WORK_ITEM", "EFFORT", "ANSWER_SCHEMA")
    assert [launch.env[f"FOUNDRY_{name}"] for name in names] == [
        *("review", "read_only", "example", "item-1", "high", str(harness.files.schema))
    ]
    assert {"remote.upstream.pushurl", NO_PUSH_URL} <= set(launch.env.values())
    assert launch.argv[0] == str(harness.root / "bin" / provider)


@every_provider
def test_a_key_is_passed_only_by_choice_and_never_in_argv(
    harness: AgentHarness, provider: str, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("ANTHROPIC_API_KEY", "withheld")
    monkeypatch.setenv("CODEX_API_KEY", "hush-hush")

    launch = harness.prepare(provider, {"pass_env": ["CODEX_API_KEY"]})

    assert {"withheld", "hush-hush"} & set(launch.env.values()) == {"hush-hush"}
    assert "hush-hush" not in " ".join(launch.argv)


@every_provider
def test_a_prompt_never_opens_with_a_slash_command(harness: AgentHarness, provider: str) -> None:
    harness.prepare(provider, prompt="/cost \udcff")

    assert harness.files.prompt.read_text() == f"{OPENING}\n\n/cost ?"


def test_preparing_again_does_not_disturb_a_reader(harness: AgentHarness) -> None:
    harness.prepare("mine", prompt="First")

    with harness.files.prompt.open() as stdin:
        harness.prepare("mine", prompt="Second")
        assert stdin.read().endswith("First")


def test_the_cap_applies_before_the_effort_is_translated(harness: AgentHarness) -> None:
    settings = {"effort_caps": {"balanced": "medium"}, "effort": {"medium": "xhigh"}}

    launch = harness.prepare("claude", settings | {"idle_timeout_secs": 5})

    assert (launch.effective_effort, after("--effort", launch)) == (Effort.MEDIUM, "xhigh")
    assert (launch.model, after("--model", launch), launch.idle_timeout) == ("sonnet", "sonnet", 5)


def test_claudes_reviewer_is_kept_out_of_worktree_and_repository(harness: AgentHarness) -> None:
    launch = harness.prepare("claude", {"network": False}, access=Access.READ_ONLY)

    sandbox = json.loads(after("--settings", launch))["sandbox"]
    assert sandbox["filesystem"] == {
        "allowWrite": [str(harness.root / "cache")],
        "denyWrite": [str(harness.root / "checkout" / ".git"), str(harness.worktree)],
    }
    assert (sandbox["failIfUnavailable"], sandbox["network"]["allowedDomains"]) == (True, [])
    assert after("--tools", launch) == "Read,Grep,Glob,Bash"


def test_claudes_reviewer_has_no_shell_without_a_sandbox(harness: AgentHarness) -> None:
    launch = harness.prepare("claude", {"sandbox": False}, access=Access.READ_ONLY)

    assert "Bash" not in after("--tools", launch)
    assert "--settings" not in launch.argv


@pytest.mark.parametrize(("access", "worktree"), [("full", "write"), ("read_only", "read")])
def test_codex_writes_only_where_it_should(
    harness: AgentHarness, access: str, worktree: str
) -> None:
    cache = harness.root / 'a "caché".d'

    config = codex_config(harness.prepare("codex", access=Access(access), cache=cache))

    assert config["permissions"][config["default_permissions"]]["filesystem"] == {
        ":root": "read",
        ":workspace_roots": {".": worktree},
        str(cache): "write",
    }


def test_opencodes_reviewer_has_no_tool_that_writes(harness: AgentHarness) -> None:
    launch = harness.prepare("opencode", {"network": False}, access=Access.READ_ONLY)

    permissions = json.loads(launch.env["OPENCODE_PERMISSION"])
    allowed = {tool for tool, rule in permissions.items() if rule != "deny"}
    assert (allowed, permissions["*"]) == ({"read", "grep", "glob", "list"}, "deny")
    assert after("--dir", launch) == str(harness.worktree)


def test_caches_move_and_the_owners_registry_settings_follow(harness: AgentHarness) -> None:
    harness.write("owner/.cargo/config.toml", "registry.example")
    harness.prepare("claude")

    launch = harness.prepare("claude")

    assert launch.env["CARGO_HOME"] == str(harness.root / "cache" / "cargo")
    assert (harness.root / "cache/cargo/config.toml").read_text() == "registry.example"
    assert "CARGO_HOME" not in harness.prepare("claude", {"sandbox": False}).env


def test_a_missing_cli_says_how_to_install_it(harness: AgentHarness) -> None:
    with pytest.raises(FoundryError, match="npm install -g @openai/codex"):
        agent_for("Codex", Agents()).require_installed()


def test_providers_are_the_built_in_ones_and_the_owners() -> None:
    agents = Agents.model_validate({"providers": {"mine": {"command": ["x"], "confined": True}}})

    confined = {name: agent_for(name, agents).confined for name in agents.names()}

    assert confined == {"mine": True, "claude": True, "codex": True, "opencode": False}
    with pytest.raises(NotFound, match="Did you mean 'claude'"):
        agent_for("cluade", agents)


def test_an_agent_can_run_where_there_is_no_repository(harness: AgentHarness) -> None:
    claude = harness.prepare("claude", git_dir=None, access=Access.READ_ONLY)

    sandbox = json.loads(after("--settings", claude))["sandbox"]
    assert sandbox["filesystem"]["denyWrite"] == [str(harness.worktree)]
    assert "--skip-git-repo-check" in harness.prepare("codex", git_dir=None).argv
    assert "--skip-git-repo-check" not in harness.prepare("codex").argv


@pytest.mark.parametrize(
    ("provider", "unsaved"), [("claude", "--no-session-persistence"), ("codex", "--ephemeral")]
)
def test_a_continued_conversation_keeps_every_flag_and_is_not_told_the_instructions_again(
    harness: AgentHarness, provider: str, unsaved: str
) -> None:
    harness.write("worktree/CLAUDE.md", "Use tabs.")
    usual = list(harness.prepare(provider).argv)
    usual.remove(unsaved)
    assert list(harness.prepare(provider, keep=True).argv) == usual

    continued = harness.prepare(provider, keep=True, conversation="talk").argv
    added = [word for word in continued if word not in usual]
    assert (added[-1], len(continued)) == ("talk", len(usual) + 2)
    assert harness.files.prompt.read_text() == f"{OPENING}\n\nDo the task."


@every_provider
def test_a_launch_for_a_worker_has_nothing_of_this_hosts(
    harness: AgentHarness, provider: str, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("A_KEY", "of-the-engine")
    monkeypatch.setenv("CODEX_HOME", str(harness.root))
    harness.write("config.toml", "[mcp_servers.of-the-engine]")

    launch = harness.prepare(provider, {"pass_env": ["A_KEY"]}, on_a_worker=True)

    assert (launch.argv[0], "PATH" in launch.env) == (provider, False)
    assert "of-the-engine" not in repr(launch)
    harness.write("config.toml", "[mcp_servers.its-own]")
    there = 'mcp_servers={"its-own"={"enabled"=false}}'
    assert (there in map(filled_in, launch.argv)) == (provider == "codex")
