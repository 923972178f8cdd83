"""What every provider offers."""

from typing import Protocol

from engine.gateways.agents.request import AgentRequest, Launch, SessionFiles
from engine.gateways.checks import Check


class Agent(Protocol):
    name: str
    stream: str

    def require_installed(self) -> None: ...

    def checks(self) -> list[Check]: ...

    def prepare(self, request: AgentRequest, files: SessionFiles) -> Launch: ...
