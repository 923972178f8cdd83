"""Pointing the real CLIs at a scripted model."""

import json
from collections.abc import Callable
from pathlib import Path

from stores.record import Json
from tests.agents.model_script import Script
from tests.agents.model_server import ModelServer

Serve = Callable[[Script], ModelServer]

_KEYS = {"claude": "ANTHROPIC_API_KEY", "codex": "CODEX_API_KEY", "opencode": "ANTHROPIC_API_KEY"}
OPENCODE_ACP = {
    "acp": ["opencode", "acp", "--pure"],
    "pass_env": [_KEYS["opencode"]],
    "models": {"balanced": "anthropic/claude-sonnet-4-6", "deep": "anthropic/claude-sonnet-4-5"},
}

# As lax as an owner might have it, since Foundry's confinement must hold all the same.
_CLAUDE_SETTINGS = '{"permissions": {"allow": ["Bash", "Edit", "Write"]}}'
_CODEX_RULES = 'prefix_rule(pattern=["touch"], decision="allow")\n'
_CODEX_CONFIG = """
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
sandbox_mode = "danger-full-access"
shell_environment_policy.inherit = "core"

[model_providers.scripted]
name = "Scripted"
base_url = "{url}/v1"
env_key = "CODEX_API_KEY"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
"""


def agents_json(provider: str, **settings: object) -> Json:
    """An agents.json that lets the provider have its dummy key."""
    return {"providers": {provider: {"pass_env": [_KEYS[provider]], **settings}}}


def configure_clis(folder: Path, url: str) -> dict[str, str]:
    """Write the CLIs' settings under `folder`, and return the variables that lead to them."""
    claude, codex = folder / "claude", folder / "codex"
    claude.mkdir(parents=True, exist_ok=True)
    (claude / "settings.json").write_text(_CLAUDE_SETTINGS)
    (codex / "rules").mkdir(parents=True, exist_ok=True)
    (codex / "rules" / "default.rules").write_text(_CODEX_RULES)
    (codex / "config.toml").write_text(_CODEX_CONFIG.format(url=url))
    opencode = {
        "enabled_providers": ["anthropic"],
        "provider": {"anthropic": {"options": {"baseURL": f"{url}/v1"}}},
        "agent": {"title": {"disable": True}},
        "lsp": False,
        "snapshot": False,
    }
    return dict.fromkeys(_KEYS.values(), "dummy") | {
        "ANTHROPIC_BASE_URL": url,
        "CLAUDE_CONFIG_DIR": str(claude),
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_MAX_RETRIES": "0",
        "CODEX_HOME": str(codex),
        "DISABLE_AUTOUPDATER": "1",
        "DISABLE_TELEMETRY": "1",
        "OPENCODE_CONFIG_CONTENT": json.dumps(opencode),
        "OPENCODE_DISABLE_AUTOUPDATE": "1",
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "npm_config_offline": "true",  # opencode would fetch a package for its plugins.
        "TMPDIR": str(scratch_folder(folder)),
    }


def scratch_folder(parent: Path) -> Path:
    """An old bwrap needs a helper that codex will not make in a home below the temporary folder."""
    (parent / "tmp").mkdir(exist_ok=True)
    return parent / "tmp"
