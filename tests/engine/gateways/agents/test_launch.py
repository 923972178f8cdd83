"""How each provider's process is described."""

import json
import tomllib

import pytest

from engine.gateways.agents import Access, Launch, agent_for
from engine.gateways.agents.agent import OPENING
from engine.gateways.environment import NO_PUSH_URL
from stores.errors import FoundryError, NotFound
from stores.record import Json
from stores.settings.agents import Agents, Effort
from tests.engine.gateways.agents.support import Bench, after

every_provider = pytest.mark.parametrize("provider", ["claude", "codex", "opencode", "mine"])


def codex_config(launch: Launch) -> Json:
    pairs = zip(launch.argv, launch.argv[1:], strict=False)
    return tomllib.loads("\n".join(value for flag, value in pairs if flag == "-c"))


@every_provider
def test_every_provider_learns_its_job_and_cannot_push(bench: Bench, provider: str) -> None:
    launch = bench.prepare(provider, stage="review", access=Access.READ_ONLY, answer_schema={})

    names = ("STAGE", "ACCESS", "PROJECT", "WORK_ITEM", "EFFORT", "ANSWER_SCHEMA")
    assert [launch.env[f"FOUNDRY_{name}"] for name in names] == [
        *("review", "read_only", "example", "item-1", "high", str(bench.files.schema))
    ]
    assert {"remote.upstream.pushurl", NO_PUSH_URL} <= set(launch.env.values())
    assert launch.argv[0] == str(bench.root / "bin" / provider)


@every_provider
def test_a_key_is_passed_only_by_choice_and_never_in_argv(
    bench: Bench, provider: str, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("ANTHROPIC_API_KEY", "withheld")
    monkeypatch.setenv("CODEX_API_KEY", "hush-hush")

    launch = bench.prepare(provider, {"pass_env": ["CODEX_API_KEY"]})

    assert {"withheld", "hush-hush"} & set(launch.env.values()) == {"hush-hush"}
    assert "hush-hush" not in " ".join(launch.argv)


@every_provider
def test_a_prompt_never_opens_with_a_slash_command(bench: Bench, provider: str) -> None:
    bench.prepare(provider, prompt="/cost \udcff")

    assert bench.files.prompt.read_text() == f"{OPENING}\n\n/cost ?"


def test_preparing_again_does_not_disturb_a_reader(bench: Bench) -> None:
    bench.prepare("mine", prompt="First")

    with bench.files.prompt.open() as stdin:
        bench.prepare("mine", prompt="Second")
        assert stdin.read().endswith("First")


def test_the_cap_applies_before_the_effort_is_translated(bench: Bench) -> None:
    settings = {"effort_caps": {"balanced": "medium"}, "effort": {"medium": "xhigh"}}

    launch = bench.prepare("claude", settings | {"idle_timeout_secs": 5})

    assert (launch.effective_effort, after("--effort", launch)) == (Effort.MEDIUM, "xhigh")
    assert (launch.model, after("--model", launch), launch.idle_timeout) == ("sonnet", "sonnet", 5)


def test_claudes_reviewer_is_sealed_out_of_worktree_and_repository(bench: Bench) -> None:
    launch = bench.prepare("claude", {"network": False}, access=Access.READ_ONLY)

    sandbox = json.loads(after("--settings", launch))["sandbox"]
    assert sandbox["filesystem"] == {
        "allowWrite": [str(bench.root / "cache")],
        "denyWrite": [str(bench.root / "checkout" / ".git"), str(bench.worktree)],
    }
    assert (sandbox["failIfUnavailable"], sandbox["network"]["allowedDomains"]) == (True, [])
    assert after("--tools", launch) == "Read,Grep,Glob,Bash"


def test_claudes_reviewer_has_no_shell_without_a_sandbox(bench: Bench) -> None:
    launch = bench.prepare("claude", {"sandbox": False}, access=Access.READ_ONLY)

    assert "Bash" not in after("--tools", launch)
    assert "--settings" not in launch.argv


@pytest.mark.parametrize(("access", "worktree"), [("full", "write"), ("read_only", "read")])
def test_codex_writes_only_where_it_should(bench: Bench, access: str, worktree: str) -> None:
    cache = bench.root / 'a "caché".d'

    config = codex_config(bench.prepare("codex", access=Access(access), cache=cache))

    assert config["permissions"][config["default_permissions"]]["filesystem"] == {
        ":root": "read",
        ":workspace_roots": {".": worktree},
        str(cache): "write",
    }


def test_opencodes_reviewer_has_no_tool_that_writes(bench: Bench) -> None:
    launch = bench.prepare("opencode", {"network": False}, access=Access.READ_ONLY)

    permissions = json.loads(launch.env["OPENCODE_PERMISSION"])
    allowed = {tool for tool, rule in permissions.items() if rule != "deny"}
    assert (allowed, permissions["*"]) == ({"read", "grep", "glob", "list"}, "deny")
    assert after("--dir", launch) == str(bench.worktree)


def test_caches_move_and_the_owners_registry_settings_follow(bench: Bench) -> None:
    bench.write("owner/.cargo/config.toml", "registry.example")
    bench.prepare("claude")

    launch = bench.prepare("claude")

    assert launch.env["CARGO_HOME"] == str(bench.root / "cache" / "cargo")
    assert (bench.root / "cache/cargo/config.toml").read_text() == "registry.example"
    assert "CARGO_HOME" not in bench.prepare("claude", {"sandbox": False}).env


def test_a_missing_cli_says_how_to_install_it(bench: Bench) -> None:
    with pytest.raises(FoundryError, match="npm install -g @openai/codex"):
        agent_for("Codex", Agents()).require_installed()


def test_providers_are_the_built_in_ones_and_the_owners() -> None:
    agents = Agents.model_validate({"providers": {"mine": {"command": ["x"], "confined": True}}})

    confined = {name: agent_for(name, agents).confined for name in agents.names()}

    assert confined == {"mine": True, "claude": True, "codex": True, "opencode": False}
    with pytest.raises(NotFound, match="Did you mean 'claude'"):
        agent_for("cluade", agents)


def test_an_agent_can_run_where_there_is_no_repository(bench: Bench) -> None:
    claude = bench.prepare("claude", git_dir=None, access=Access.READ_ONLY)

    sandbox = json.loads(after("--settings", claude))["sandbox"]
    assert sandbox["filesystem"]["denyWrite"] == [str(bench.worktree)]
    assert "--skip-git-repo-check" in bench.prepare("codex", git_dir=None).argv
    assert "--skip-git-repo-check" not in bench.prepare("codex").argv
