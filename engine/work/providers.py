"""Which provider does a project's work."""

import os
from collections import Counter

from engine.gateways.environment import Variable
from stores.settings.agents import Agents
from stores.settings.registry import Project, Registry


def default_provider() -> str:
    return _owners_default() or "claude"


def _owners_default() -> str:
    return os.environ.get(Variable.AGENT_PROVIDER, "").strip()


def provider_for(
    project: Project, agents: Agents, asked: str | None = None, default: str | None = None
) -> str:
    """A project's `agent` names a provider, or else a Claude agent file."""
    of_project = project.agent if role_of(project, agents) is None else None
    return (asked or of_project or default or default_provider()).strip().lower()


def provider_for_reports(registry: Registry, agents: Agents) -> str:
    """Unless the owner names one, it is the one that most projects use, and so one they have."""
    used = Counter(provider_for(it, agents) for it in registry.projects if not it.skip)
    if _owners_default() or not used:
        return default_provider().lower()
    return used.most_common(1)[0][0]


def role_of(project: Project, agents: Agents) -> str | None:
    return None if project.agent.lower() in ("", *agents.names()) else project.agent
