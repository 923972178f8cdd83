"""What every screen shares."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import TypeAlias

from engine.control import Store
from engine.control.board import Vitals
from foundry_tui.engine_room import EngineRoom

Draft: TypeAlias = dict[str, str]
"""What has been entered in a form, by field."""


@dataclass
class Desk:
    store: Store
    engine: EngineRoom
    last_visit: datetime
    vitals: Vitals
    tabs: Mapping[str, str]
    """The title of each screen, by its digit."""
    drafts: defaultdict[str, Draft] = field(default_factory=lambda: defaultdict(dict))
    wanted_campaign: str | None = None
    """For the Missions screen to select when it next loads."""
