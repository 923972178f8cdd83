"""Everything one home holds, behind one handle."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

from stores.database import Database
from stores.disk import api_keys
from stores.home import Home
from stores.settings.agents import Agents
from stores.settings.file import SettingsFile
from stores.settings.hosts import Hosts
from stores.settings.pacing import Pacing
from stores.settings.registry import Registry

if TYPE_CHECKING:
    from stores.settings.notifications import Notifications
    from stores.settings.rates import Rates
    from stores.settings.sentinels import Sentinels


class Store:
    """Settings that many commands never read are imported when they are first asked for."""

    def __init__(self, home: Home) -> None:
        self.home = home
        self.db = Database(home)
        self.registry = SettingsFile(home, home.registry, Registry, _note_tokens)
        self.agents = SettingsFile(home, home.agents, Agents)
        self.hosts = SettingsFile(home, home.hosts, Hosts)
        self.pacing = SettingsFile(home, home.pacing, Pacing)

    @cached_property
    def sentinels(self) -> "SettingsFile[Sentinels]":
        from stores.settings.sentinels import Sentinels

        return SettingsFile(self.home, self.home.sentinels, Sentinels)

    @cached_property
    def rates(self) -> "SettingsFile[Rates]":
        from stores.settings.rates import Rates

        return SettingsFile(self.home, self.home.rates, Rates)

    @cached_property
    def notifications(self) -> "SettingsFile[Notifications]":
        from stores.settings.notifications import Notifications

        return SettingsFile(self.home, self.home.notifications, Notifications)

    @property
    def settings(self) -> tuple[SettingsFile[Any], ...]:
        return (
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
