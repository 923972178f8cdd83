"""The first screen's view of things: what needs the owner, and how the host is doing."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TypeAlias

from engine.control.activity import spend
from engine.control.activity.spend import Today
from engine.control.campaigns import escalations
from engine.control.campaigns.escalations import Escalated
from engine.control.host import rust_home
from engine.control.host.engines import engine_status, problems_beside
from engine.control.initiatives.views import Attention, attention
from engine.control.upkeep import schedule
from engine.control.upkeep.schedule import Upcoming
from engine.control.work import pacing, pushes
from engine.control.work.pacing import Slots
from engine.control.work.queue import Row, count_in, listed_in, row_of, rows_of
from engine.formations.missions.initiative_state.snapshots import own_project
from stores.database import Tx
from stores.errors import SettingsError
from stores.hosting.engine_info import EngineInfo
from stores.missions import campaigns, initiatives
from stores.settings.registry import Project
from stores.store import Store
from stores.work import items, outages
from stores.work.items import EVERY_PIECE, ItemFilter, Section, State, WorkItem
from stores.work.outages import Outage

Entry: TypeAlias = Row | Attention | Escalated | Outage
"""Only what needs the owner can be anything but a piece of work."""

_NEWEST_NEEDS = 20


@dataclass(frozen=True)
class Page:
    rows: list[Entry]
    more: bool
    total: int | None
    """None if counting would mean searching the whole history."""


@dataclass(frozen=True)
class Board:
    pages: dict[Section, Page]
    new_landings: int


@dataclass(frozen=True)
class HostStatus:
    engine: EngineInfo | None
    slots: Slots
    problems: list[str]
    """Broken settings, forges that cannot be polled, and a home that has yet to be imported."""
    needs: Page
    """The first of what needs the owner."""
    today: Today
    upcoming: Upcoming | None


async def board(
    store: Store, limits: Mapping[Section, int], since: datetime, text: str = ""
) -> Board:
    """From one snapshot. Landings count as new from `since`."""
    only = replace(EVERY_PIECE, text=text)
    landings = replace(EVERY_PIECE, states=(State.LANDED,), since=since, chores=False)

    def read(tx: Tx) -> Board:
        pages = {section: _page(tx, section, only, limit) for section, limit in limits.items()}
        return Board(pages, items.count(tx, Section.SETTLED, landings))

    found = await store.db.read(read, slow=bool(text))  # A search may read the whole history.
    shown = (it.item for page in found.pages.values() for it in page.rows if isinstance(it, Row))
    return await store.db.read(read) if await pushes.notice(store, shown) else found


async def host_status(store: Store) -> HostStatus:
    needs = await store.db.read(lambda tx: _page(tx, Section.OPEN, EVERY_PIECE, _NEWEST_NEEDS))
    slots, today = await pacing.slots(store), await spend.today(store)
    engine = engine_status(store)
    wrong = [*problems_beside(store, engine), *filter(None, [await rust_home.suggestion(store)])]
    return HostStatus(engine, slots, wrong, needs, today, schedule.upcoming(store))


def known_projects(store: Store) -> tuple[Project, ...]:
    """As last seen in a readable registry. `HostStatus` reports an unreadable one."""
    try:
        return store.registry.current().projects
    except SettingsError:
        return ()


def _page(tx: Tx, section: Section, only: ItemFilter, limit: int) -> Page:
    if section is Section.SETTLED and not only.text:  # A search still finds them.
        only = replace(only, chores=False)
    found = listed_in(tx, section, only, limit + 1)
    more = len(found) > limit
    total = None if more and only.text else count_in(tx, section, only) if more else len(found)
    if section is not Section.OPEN:
        return Page([*sorted(rows_of(tx, found[:limit]), key=_landing_order)], more, total)
    # Questions come first, however old.
    questions = items.in_section(tx, section, replace(only, states=(State.NEEDS_DECISION,)), limit)
    asking = [item for item in found[:limit] if item.is_asking]
    distinct = {item.id: item for item in (*asking, *questions, *found[:limit])}
    rows = [row_of(tx, item) for item in distinct.values()]
    owed = [row for row in rows if row.item.state.is_live or not _is_carried(tx, row.item)]
    needs = [*_besides_items(tx, only.text), *owed]
    return Page(needs, more, None if total is None else total - len(rows) + len(needs))


def _landing_order(row: Row) -> tuple[bool, str, int]:
    """The merge queues come first, and the rest stay as they were."""
    return (False, row.item.project, row.in_queue.position) if row.in_queue else (True, "", 0)


def _is_carried(tx: Tx, item: WorkItem) -> bool:
    """An unfinished campaign answers for its cycles, and escalates if it needs the owner.

    A closure that failed is shown with the proposal, which is where it is tried again.
    """
    if item.source and item.project == own_project(item.source.ref):
        return initiatives.get(tx, item.source.ref).completion_confirmation is not None
    campaign = campaigns.find(tx, item.campaign) if item.campaign and item.cycle else None
    return campaign is not None and not campaign.status.has_ended


def _besides_items(tx: Tx, text: str) -> list[Entry]:
    """These come before any item, since each holds up more work than one."""

    def matches(*facts: str) -> bool:
        return all(word in " ".join(facts).casefold() for word in text.casefold().split())

    down = (each for each in outages.current(tx).values() if each.until is None)
    stopped = (
        each
        for each in escalations.escalated(tx)
        if matches(
            "escalated campaign",
            each.campaign.name,
            each.campaign.project,
            each.escalation.reason,
            each.escalation.question or "",
        )
    )
    shared = (each for each in attention(tx) if matches("initiative", *each.words))
    return [*shared, *stopped, *(each for each in down if matches(each.reason))]
