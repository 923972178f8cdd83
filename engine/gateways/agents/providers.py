"""Finding a provider by name."""

from engine.gateways.agents.agent import Agent
from stores.settings.agents import Agents


def provider_names(settings: Agents) -> list[str]:
    return list(settings.seeded().providers)


def agent_for(name: str, settings: Agents) -> Agent:
    raise NotImplementedError
