"""Coding agents: how to start each provider's program, and how to read what it wrote.

Nothing here runs an agent. `prepare` describes a process, the process gateway runs it, and
`streams.read_result` works from files alone, so an engine can finish a run that another started.
"""

from engine.gateways.agents.agent import Agent
from engine.gateways.agents.claude import SANDBOX_LITTER
from engine.gateways.agents.providers import agent_for
from engine.gateways.agents.request import (
    Access,
    AgentFailure,
    AgentRequest,
    AgentResult,
    FailureKind,
    Launch,
    SessionFiles,
)
from engine.gateways.agents.toolkit import Toolkit
from engine.gateways.agents.transcript import TranscriptEvent

__all__ = [
    "SANDBOX_LITTER",
    "Access",
    "Agent",
    "AgentFailure",
    "AgentRequest",
    "AgentResult",
    "FailureKind",
    "Launch",
    "SessionFiles",
    "Toolkit",
    "TranscriptEvent",
    "agent_for",
]
