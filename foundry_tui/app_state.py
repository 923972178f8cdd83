"""What every screen shares."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import TypeAlias

from engine.control import Store
from engine.control.activity.spend import SpendCache
from engine.control.work.board import HostStatus
from foundry_tui.embedded_engine import EmbeddedEngine

Draft: TypeAlias = dict[str, str]
"""What has been entered in a form, by field."""


@dataclass
class AppState:
    store: Store
    engine: EmbeddedEngine
    last_visit: datetime
    host_status: HostStatus
    tabs: Mapping[str, str]
    """The title of each screen, by its digit."""
    drafts: defaultdict[str, Draft] = field(default_factory=lambda: defaultdict(dict))
    wanted_campaign: str | None = None
    """For the Missions screen to select when it next loads."""

    @cached_property
    def spend(self) -> SpendCache:
        return SpendCache(self.store)
