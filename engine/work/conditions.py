"""The settings in force, as pacing needs them."""

from dataclasses import dataclass

from engine.gateways import disk
from engine.work.providers import default_provider, provider_for
from stores.engine_card import running_engine
from stores.errors import FoundryError, SettingsError
from stores.home import Home
from stores.settings.agents import Agents
from stores.settings.pacing import Pacing
from stores.settings.registry import Registry
from stores.store import Store


@dataclass(frozen=True)
class Conditions:
    home: Home
    pacing: Pacing
    registry: Registry
    agents: Agents
    default_provider: str
    """The engine's, which need not be this process's."""
    unreadable: str | None = None
    """Starting work without its settings would fail it, so it waits for them to be mended."""

    @classmethod
    def of(cls, store: Store) -> "Conditions":
        engine = running_engine(store.home)
        default = engine.default_provider if engine else default_provider()
        try:
            pacing = store.pacing.current()
        except SettingsError:
            pacing = Pacing()
        try:
            return cls(
                store.home, pacing, store.registry.current(), store.agents.current(), default
            )
        except SettingsError as error:
            return cls(
                store.home, pacing, Registry(), Agents(), default, f"settings unreadable: {error}"
            )

    def obstacle(self, name: str) -> str | None:
        project = self.registry.find(name)
        places = [self.home.root, self.home.worktrees, *([project.path] if project else [])]
        try:
            return self.unreadable or disk.shortage(places)
        except FoundryError as error:
            return f"settings unreadable: {error}"

    def provider(self, project_name: str, asked: str | None) -> str:
        project = self.registry.find(project_name)
        if project is None:
            return asked or self.default_provider
        return provider_for(project, self.agents, asked, self.default_provider)
