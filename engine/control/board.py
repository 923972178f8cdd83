"""The first screen's view of things: what needs the owner, and how the host is doing."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime

from engine.control import pacing
from engine.control.engines import engine_status
from engine.control.pacing import Slots
from engine.control.queue import Row, row_of
from stores import items
from stores.database import Tx
from stores.engine_card import EngineCard
from stores.errors import SettingsError
from stores.items import EVERY_ITEM, ItemFilter
from stores.settings.registry import Project
from stores.store import Store
from stores.work_item import Section, State

_NEWEST_NEEDS = 20


@dataclass(frozen=True)
class Page:
    rows: list[Row]
    more: bool
    total: int | None
    """None if counting would mean searching the whole history."""


@dataclass(frozen=True)
class Board:
    pages: dict[Section, Page]
    new_landings: int


@dataclass(frozen=True)
class Vitals:
    engine: EngineCard | None
    slots: Slots
    problems: list[str]
    """Settings files that cannot be read."""
    needs: Page
    """The first of what needs the owner."""


async def board(
    store: Store, limits: Mapping[Section, int], since: datetime, text: str = ""
) -> Board:
    """From one snapshot. Landings count as new from `since`."""
    only = ItemFilter(text=text)
    landings = ItemFilter(states=(State.LANDED,), since=since)

    def read(tx: Tx) -> Board:
        pages = {section: _page(tx, section, only, limit) for section, limit in limits.items()}
        return Board(pages, items.count(tx, Section.SETTLED, landings))

    return await store.db.read(read)


async def vitals(store: Store) -> Vitals:
    needs = await store.db.read(lambda tx: _page(tx, Section.OPEN, EVERY_ITEM, _NEWEST_NEEDS))
    return Vitals(engine_status(store), await pacing.slots(store), store.settings_problems(), needs)


def known_projects(store: Store) -> tuple[Project, ...]:
    """As last seen in a readable registry. `Vitals` reports an unreadable one."""
    try:
        return store.registry.current().projects
    except SettingsError:
        return ()


def _page(tx: Tx, section: Section, only: ItemFilter, limit: int) -> Page:
    found = items.in_section(tx, section, only, limit + 1)
    more = len(found) > limit
    total = None if more and only.text else items.count(tx, section, only) if more else len(found)
    if section is not Section.OPEN:
        return Page([row_of(tx, item) for item in found[:limit]], more, total)
    # Questions come first, however old. Nothing is owed on an item while its follow-up is live.
    questions = items.in_section(tx, section, replace(only, states=(State.NEEDS_DECISION,)), limit)
    distinct = {item.id: item for item in (*questions, *found[:limit])}
    rows = [row_of(tx, item) for item in distinct.values()]
    owed = [row for row in rows if not row.being_followed_up]
    return Page(owed, more, total and total - (len(rows) - len(owed)))
