"""The campaigns' table."""

from stores import items
from stores.campaign import Campaign, Status
from stores.database import Tx
from stores.errors import NotFound
from stores.items import ItemFilter
from stores.source import Source, SourceKind
from stores.text import storable
from stores.work_item import Section, WorkItem


def save(tx: Tx, campaign: Campaign) -> None:
    row = (campaign.name, campaign.status, campaign.to_text())
    tx.execute("INSERT OR REPLACE INTO campaigns VALUES (?, ?, ?)", row)


def find(tx: Tx, name: str) -> Campaign | None:
    return next(iter(_select(tx, "WHERE name = ?", storable(name))), None)


def get(tx: Tx, name: str) -> Campaign:
    if campaign := find(tx, name):
        return campaign
    raise NotFound.among("campaign", name, names(tx), "`foundry campaign list` shows them.")


def names(tx: Tx) -> set[str]:
    return {row[0] for row in tx.execute("SELECT name FROM campaigns")}


def by_name(tx: Tx, status: Status | None = None) -> list[Campaign]:
    if status is None:
        return _select(tx, "ORDER BY name")
    return _select(tx, "WHERE status = ? ORDER BY name", status)


def source_of(name: str, cycle: int | None = None) -> Source:
    return Source(kind=SourceKind.CAMPAIGN, ref=name, cycle=cycle)


def items_of(tx: Tx, name: str, *sections: Section) -> list[WorkItem]:
    only = ItemFilter(source=source_of(name))
    return [item for section in sections for item in items.in_section(tx, section, only)]


def _select(tx: Tx, clauses: str, *values: object) -> list[Campaign]:
    rows = tx.execute(f"SELECT body FROM campaigns {clauses}", values)
    return [Campaign.model_validate_json(row[0]) for row in rows]
