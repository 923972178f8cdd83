"""The settings in force, as pacing needs them."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from engine.gateways import disk
from engine.gateways.environment import gate_timeout_scale
from engine.work.pacing import Situation
from engine.work.providers import default_provider, provider_for
from stores import times
from stores.errors import FoundryError, SettingsError
from stores.home import Home
from stores.hosting.engine_info import running_engine
from stores.settings.agents import Agents
from stores.settings.file import D, SettingsFile
from stores.settings.hosts import Hosts, Pool
from stores.settings.pacing import Pacing
from stores.settings.registry import Registry
from stores.store import Store
from stores.work.items import WorkItem

UNREADABLE = "settings unreadable: "


@dataclass(frozen=True)
class Conditions:
    home: Home
    pacing: Pacing
    registry: Registry
    agents: Agents
    default_provider: str
    """The engine's, which need not be this process's."""
    unreadable: str | None = None
    """No agent starts under settings that may allow more than the owner meant."""
    hosts: Hosts = field(default_factory=Hosts)
    why_closed: Callable[[str, Pool], str | None] = lambda _name, _pool: None
    """Only the engine asks a pool whether it has room. To any other process, it has."""

    @classmethod
    def of(cls, store: Store) -> "Conditions":
        engine = running_engine(store.home)
        default = engine.default_provider if engine else default_provider()
        files = (store.pacing, store.registry, store.agents, store.rates)
        in_force = _in_force(store.pacing), _in_force(store.registry), _in_force(store.agents)
        _in_force(store.rates)  # So that it has a last good value too.
        doubt = next(filter(None, (file.doubt() for file in files)), None)
        unreadable = doubt and UNREADABLE + doubt
        return cls(store.home, *in_force, default, unreadable, _in_force(store.hosts))

    def situation(self, occupying: Collection[WorkItem]) -> Situation:
        """As far as the settings decide it."""
        return Situation(
            times.now(),
            self.pacing.max_running,
            occupying,
            repositories=self.registry.repositories,
            at_once=self.registry.at_once,
            run_on={it.name: it.run_on for it in self.registry.projects if it.run_on},
            capacities={name: pool.capacity for name, pool in self.hosts.pools.items()},
        )

    def obstacle(self, name: str) -> str | None:
        project = self.registry.find(name)
        places = [self.home.root, self.home.worktrees, *([project.path] if project else [])]
        try:
            gate_timeout_scale()  # Or its fault would be found only once an agent had been paid.
            return self.unreadable or disk.shortage(places)
        except FoundryError as error:
            return f"{UNREADABLE}{error}"

    def obstacle_on(self, name: str) -> str | None:
        if pool := self.hosts.pools.get(name):
            return self.why_closed(name, pool)
        fault = SettingsFile(self.home, self.home.hosts, Hosts).problem()
        return UNREADABLE + (fault or f"{self.home.hosts} has no pool named '{name}'")

    def provider(self, project_name: str, asked: str | None) -> str:
        project = self.registry.find(project_name)
        if project is None:
            return asked or self.default_provider
        return provider_for(project, self.agents, asked, self.default_provider)


def _in_force(file: SettingsFile[D]) -> D:
    """Where there is no such value the defaults are only shown, since `unreadable` is set."""
    try:
        return file.current()
    except SettingsError:
        return file.model()
