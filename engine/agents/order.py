"""What a caller asks of an agent's run, and where it is to work."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from engine.agents import attending
from engine.agents.sessions import AgentStage
from engine.core import StepContext
from engine.gateways.agents import (
    Access,
    Toolkit,
    agent_for,
)
from engine.gateways.git import Repository
from engine.gateways.processes.passage import Passage
from engine.work.allowance import Cap
from stores.database import Tx
from stores.settings.agents import Agents
from stores.settings.registry import Project

_NO_DEADLINE = 365 * 86_400
_DEADLINE_WITHOUT_PROJECT = 600


@dataclass(frozen=True)
class Site:
    """Where an agent works."""

    step: StepContext
    directory: Path
    project: Project | None = None
    repository: Repository | None = None
    passage: Passage | None = None
    """If it works on a pool."""

    @classmethod
    def without_repository(cls, step: StepContext, directory: Path | None = None) -> "Site":
        """A folder that is empty unless one is given. An agent there can only read, and has no
        network, since its prompt may quote strangers."""
        directory = directory or step.folder / "empty"
        directory.mkdir(parents=True, exist_ok=True)
        return cls(step, directory)

    @property
    def deadline(self) -> int:
        if not self.step.item.has_deadline:
            return _NO_DEADLINE
        return self.project.timeout if self.project else _DEADLINE_WITHOUT_PROJECT


@dataclass(frozen=True)
class FollowOn:
    """Makes a run a repair of the item's last one."""

    prompt: str
    """Only what is new, for an agent that continues its session."""
    last: bool
    """No repair will follow this one."""


@dataclass(frozen=True)
class Order:
    """Everything that a caller asks of a run."""

    site: Site
    provider: str
    stage: AgentStage
    prompt: str
    label: str
    attempt: int
    follow_on: FollowOn | None
    keeps_session: bool
    overseer: attending.Overseer | None
    cap: Callable[[Tx], Cap] | None

    @property
    def is_last_repair(self) -> bool:
        return self.follow_on is not None and self.follow_on.last

    @property
    def hears_owner(self) -> bool:
        """Messages are for the agent that makes the change."""
        return self.stage.access is Access.FULL

    def unfit(self, settings: Agents) -> tuple[str, ...]:
        """An outage is no reason to lift a restriction."""
        toolkit, read_only = self.stage.toolkit, self.stage.access is Access.READ_ONLY
        if toolkit is None or not toolkit.restricts:
            return ()
        agents = (agent_for(name, settings) for name in settings.names())
        return tuple(it.name for it in agents if it.cannot_enforce(toolkit, read_only))

    def toolkit(self, settings: Agents) -> Toolkit:
        project, edits = self.site.project, self.stage.access is Access.FULL
        usual = project.mcp_servers if project and edits else ()
        return self.stage.toolkit or Toolkit(settings.servers_named(usual))
