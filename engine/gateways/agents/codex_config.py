"""Codex's own settings, on whichever host it runs."""

import json
import os
import tomllib
from pathlib import Path
from typing import Any

from stores.formats import limits

OF_THE_WORKER = "<the worker's servers, each switched off>"
"""Stands for `servers_off` in a command for a worker, whose settings only it can read."""


def codex_home() -> Path:
    return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")


def owners_config() -> dict[str, Any]:
    home = codex_home()
    try:
        return tomllib.loads(limits.read(home / "config.toml", limits.DOCUMENT).decode("utf-8-sig"))
    except (OSError, ValueError):
        return {}  # codex itself says what is wrong with it.


def servers_off() -> dict[str, Any]:
    return {name: {"enabled": False} for name in owners_config().get("mcp_servers", ())}


def filled_in(argument: str) -> str:
    is_open = argument == f"mcp_servers={as_toml(OF_THE_WORKER)}"
    return f"mcp_servers={as_toml(servers_off())}" if is_open else argument


def as_toml(value: object) -> str:
    """JSON's strings and booleans are TOML's too; only tables are spelt differently."""
    if isinstance(value, dict):
        pairs = (f"{as_toml(key)}={as_toml(item)}" for key, item in value.items())
        return "{" + ",".join(pairs) + "}"
    return json.dumps(value, ensure_ascii=False)
