"""Everything one home holds, behind one handle."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from stores.database import Database
from stores.disk import api_keys
from stores.home import Home
from stores.settings.agents import Agents
from stores.settings.file import SettingsFile
from stores.settings.hosts import Hosts
from stores.settings.notifications import Notifications
from stores.settings.pacing import Pacing
from stores.settings.rates import Rates
from stores.settings.registry import Registry
from stores.settings.sentinels import Sentinels


class Store:
    def __init__(self, home: Home) -> None:
        self.home = home
        self.db = Database(home)
        self.registry = SettingsFile(home, home.registry, Registry, _note_tokens)
        self.agents = SettingsFile(home, home.agents, Agents)
        self.pacing = SettingsFile(home, home.pacing, Pacing)
        self.sentinels = SettingsFile(home, home.sentinels, Sentinels)
        self.rates = SettingsFile(home, home.rates, Rates)
        self.notifications = SettingsFile(home, home.notifications, Notifications)
        self.hosts = SettingsFile(home, home.hosts, Hosts)
        self.settings = (
            self.registry,
            self.agents,
            self.pacing,
            self.sentinels,
            self.rates,
            self.notifications,
            self.hosts,
        )

    def settings_problems(self) -> list[str]:
        return [problem for file in self.settings if (problem := file.problem())]


def _note_tokens(registry: Registry) -> None:
    api_keys.note_forge_variables(registry.token_variables)


@asynccontextmanager
async def open_store(home: Home | None = None) -> AsyncIterator[Store]:
    store = Store(home or Home.from_environment())
    try:
        yield store
    finally:
        await store.db.close()
