"""Finding a provider by name."""

from engine.gateways.agents.agent import Agent
from engine.gateways.agents.claude import Claude
from engine.gateways.agents.codex import Codex
from engine.gateways.agents.command import Command
from engine.gateways.agents.opencode import Opencode
from stores.errors import NotFound
from stores.settings.agents import Agents

_BUILT_IN: dict[str, type[Agent]] = {"claude": Claude, "codex": Codex, "opencode": Opencode}


def agent_for(name: str, settings: Agents) -> Agent:
    providers = settings.seeded().providers
    key = name.strip().lower()
    if key not in providers:
        raise NotFound.among("provider", name, providers, f"Use one of: {', '.join(providers)}.")
    kind = Command if providers[key].command else _BUILT_IN[key]
    return kind(key, providers[key])
