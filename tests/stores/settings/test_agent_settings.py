import json
import re
from pathlib import Path

import pytest

from stores.errors import SettingsError
from stores.settings.agents import Agents, Effort, Tier
from stores.settings.document import parse


def read(**providers: object) -> Agents:
    return parse(Agents, json.dumps({"version": 1, "providers": providers}), "agents.json")


def test_no_file_seeds_every_tier_and_effort_and_no_cap() -> None:
    providers = Agents().seeded().providers

    assert list(providers) == ["claude", "codex", "opencode"]
    for provider in providers.values():
        assert (list(provider.models), list(provider.effort)) == (list(Tier), list(Effort))
        assert provider.effort_caps == {}


def test_seeding_keeps_edits_caps_and_unknown_keys_and_survives_being_written() -> None:
    edited = {"models": {"deep": "mine"}, "effort_caps": {"fast": "low"}, "note": "kept"}

    seeded = read(claude=edited).seeded()

    written = seeded.to_json()["providers"]["claude"]
    assert written["models"] == {"deep": "mine", "balanced": "sonnet", "fast": "haiku"}
    assert (written["effort_caps"], written["note"]) == ({"fast": "low"}, "kept")
    assert parse(Agents, seeded.to_text(), "agents.json").seeded() == seeded


def test_keys_and_efforts_are_read_in_any_case_and_model_names_are_not_changed() -> None:
    written = {"Models": {"DEEP": "GPT-x"}, "effort_caps": {" Deep": "High "}}

    provider = read(Codex=written).providers["codex"]

    assert (provider.models, provider.effort_caps) == ({"deep": "GPT-x"}, {"deep": "high"})


@pytest.mark.parametrize(
    ("tier", "asked", "given"),
    [("deep", "max", "medium"), ("deep", "low", "low"), ("fast", "max", "max")],
)
def test_a_cap_only_lowers_its_own_tier(tier: str, asked: str, given: str) -> None:
    provider = read(claude={"effort_caps": {"deep": "medium"}}).providers["claude"]

    assert provider.capped(Tier(tier), Effort(asked)) is Effort(given)


def test_a_tilde_is_expanded_to_run_and_kept_in_the_file() -> None:
    provider = read(mine={"command": ["~/agent", "~"]}).providers["mine"]

    assert provider.argv == (str(Path.home() / "agent"), "~")
    assert provider.to_json()["command"] == ["~/agent", "~"]


@pytest.mark.parametrize(
    ("providers", "message"),
    [
        ({"claude": {"models": {"balnced": "x"}}}, "models: Unknown tier 'balnced'. Did you mean"),
        ({"claude": {"effort": {"huge": "x"}}}, "Use one of: minimal, low, medium, high, max"),
        ({"claude": {"effort_caps": {"deep": "hihg"}}}, "effort_caps.deep: should be 'minimal'"),
        ({"claude": {"sandox": False}}, "did you mean 'sandbox'"),
        ({"claude": {"sandbox": "no"}}, "providers.claude.sandbox: should be a valid boolean"),
        ({"claude": {"idle_timeout_secs": 0}}, "idle_timeout_secs: should be greater than 0"),
        ({"claude": {}, "Claude": {}}, "more than one provider is named 'claude'"),
        ({"cluade": {}}, "Did you mean 'claude'?"),
        ({"mine": {}}, "needs a 'command'"),
        ({"mine": {"command": "agent --quiet"}}, "command: should be a list"),
        ({"mine": {"acp": "agent acp"}}, "acp: should be a list"),
        ({"mine": {"acp": ["./agent"]}}, "an absolute path"),
        ({"mine": {"acp": ["a"], "command": ["b"]}}, "has both 'command' and 'acp'"),
        ({"mine": {"command": []}}, "must start with the program"),
        ({"mine": {"command": ["./agent"]}}, "an absolute path"),
    ],
)
def test_a_mistake_is_named(providers: dict[str, object], message: str) -> None:
    with pytest.raises(SettingsError, match=f"^agents.json: .*{re.escape(message)}"):
        read(**providers)
