"""The ledger's table."""

from dataclasses import dataclass
from datetime import datetime

from stores.database import Tx
from stores.errors import NotFound
from stores.lookup import expand_id
from stores.source import Source, SourceKind
from stores.text import storable
from stores.work_item import Section, State, WorkItem


@dataclass(frozen=True)
class ItemFilter:
    project: str | None = None
    states: tuple[State, ...] = ()
    source: Source | None = None
    since: datetime | None = None
    text: str = ""
    """Every word must occur in the id, project, state, objective or reason."""
    chores: bool = True
    """Whether to include routine reports, and items that only decide a next step."""


EVERY_ITEM = ItemFilter()

# By id, so that counting a long history still needs nothing but an index.
_NOT_A_CHORE = (
    "id NOT IN (SELECT id FROM items WHERE source GLOB 'campaign:*'"
    " AND json_extract(body, '$.source.cycle') IS NULL)"
    " AND id NOT IN (SELECT id FROM items WHERE source GLOB 'initiative:*'"
    " AND json_extract(body, '$.kind') = 'workflow')"
    " AND id NOT IN (SELECT id FROM items WHERE json_extract(body, '$.routine'))"
)


def save(tx: Tx, item: WorkItem) -> None:
    words = f"{item.id} {item.project} {item.state} {item.objective[:400]} {item.reason[:200]}"
    tx.execute(
        "INSERT OR REPLACE INTO items VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (
            item.id,
            item.project,
            item.state,
            item.state.section,
            item.placed_at.timestamp(),
            item.occupying,
            item.source and item.source.key,
            item.root_event_id,
            item.outcome.preservation_ref or item.outcome.task_branch,
            words.casefold(),
            item.to_text(),
        ),
    )


def find(tx: Tx, id_: str) -> WorkItem | None:
    return next(iter(_select(tx, "id = ?", id_)), None)


def get(tx: Tx, typed_id: str) -> WorkItem:
    """By its id, or any unique prefix of it."""
    id_ = expand_id(tx, "items", "wi_", typed_id)
    if id_ is None:
        raise NotFound(f"Unknown work item '{typed_id}'. `foundry queue` lists them.")
    return _select(tx, "id = ?", id_)[0]


def with_root(tx: Tx, event_id: str) -> WorkItem | None:
    return next(iter(_select(tx, "root_event_id = ?", event_id)), None)


def with_branch(tx: Tx, branch: str) -> list[WorkItem]:
    return _select(tx, "branch = ?", branch)


def with_landings(tx: Tx, project: str, *, pushed: bool) -> list[WorkItem]:
    where = (
        "project = ? AND json_extract(body, '$.disposition.pushed') = ?"
        " AND json_extract(body, '$.disposition.landed_commit') IS NOT NULL"
    )
    return _select(tx, where, project, pushed)


def occupying(tx: Tx) -> list[WorkItem]:
    return _select(tx, "occupying")


def in_section(
    tx: Tx, section: Section, only: ItemFilter = EVERY_ITEM, limit: int | None = None
) -> list[WorkItem]:
    """Live work oldest first, finished work newest first."""
    order = "ASC" if section in (Section.RUNNING, Section.QUEUED) else "DESC"
    where, values = _conditions(section, only)
    query = f"{where} ORDER BY placed_at {order}, id {order} LIMIT ?"
    return _select(tx, query, *values, -1 if limit is None else limit)


def count(tx: Tx, section: Section, only: ItemFilter = EVERY_ITEM) -> int:
    where, values = _conditions(section, only)
    return int(tx.execute(f"SELECT count(*) FROM items WHERE {where}", values).fetchone()[0])


def _conditions(section: Section, only: ItemFilter) -> tuple[str, list[object]]:
    # A member's items have its initiative for their source, and are still the campaign's.
    of_campaign = only.source is not None and only.source.kind is SourceKind.CAMPAIGN
    source = only.source and (only.source.ref if of_campaign else only.source.key)
    equal_to: list[tuple[str, object]] = [
        ("section = ?", section),
        ("project = ?", only.project),
        ("json_extract(body, '$.campaign') = ?" if of_campaign else "source = ?", source),
        ("placed_at >= ?", only.since and only.since.timestamp()),
        *(("instr(words, ?)", word) for word in storable(only.text).casefold().split()),
    ]
    clauses = [clause for clause, value in equal_to if value is not None]
    values = [value for _, value in equal_to if value is not None]
    if not only.chores:
        clauses.append(_NOT_A_CHORE)
    if only.states:
        clauses.append(f"state IN ({', '.join('?' * len(only.states))})")
    return " AND ".join(clauses), [*values, *only.states]


def _select(tx: Tx, where: str, *values: object) -> list[WorkItem]:
    rows = tx.execute(f"SELECT body FROM items WHERE {where}", values)
    return [WorkItem.model_validate_json(row[0]) for row in rows]
