"""Saving and finding work items, and the pieces that they make up."""

import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache

from stores.database import Tx, expand_id
from stores.errors import NotFound
from stores.text import storable
from stores.work.items.records import (
    Section,
    State,
    WorkItem,
)
from stores.work.source import Source, SourceKind


@dataclass(frozen=True)
class ItemFilter:
    project: str | None = None
    states: tuple[State, ...] = ()
    source: Source | None = None
    since: datetime | None = None
    text: str = ""
    """Every word must occur in the id, project, state, objective, reason or note."""
    chores: bool = True
    """Whether to include routine reports, and items that only decide a next step."""
    pieces: bool = False
    """Only the item that leads each piece. `source` and `text` may match any item of the piece."""

    @property
    def words(self) -> list[str]:
        return storable(self.text).casefold().split()


EVERY_ITEM = ItemFilter()
EVERY_PIECE = ItemFilter(pieces=True)

# By id, so that reading a long history still needs nothing but an index.
_ROUTINE = (
    "SELECT id FROM items WHERE source GLOB 'campaign:*'"
    " AND json_extract(body, '$.source.cycle') IS NULL"
    " UNION ALL SELECT id FROM items WHERE source GLOB 'initiative:*'"
    " AND json_extract(body, '$.kind') = 'workflow'"
    " UNION ALL SELECT id FROM items WHERE json_extract(body, '$.routine')"
)
NOT_ROUTINE = f"id NOT IN ({_ROUTINE})"
_FEW = 500
_LAST_SAVED = "SELECT coalesce(max(seq), 0) FROM saved_items"


def save(tx: Tx, item: WorkItem) -> None:
    words = f"{item.id} {item.project} {item.state} {item.objective[:400]} {item.reason[:200]}"
    piece = piece_of(tx, item.part_of) if item.part_of else item.id
    tx.execute(
        "INSERT OR REPLACE INTO items VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, TRUE)",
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
            f"{words} {item.note or ''}".casefold(),
            item.to_text(),
            piece,
        ),
    )
    tx.execute(f"INSERT OR REPLACE INTO saved_items VALUES (({_LAST_SAVED}) + 1, ?)", (item.id,))
    if item.part_of:  # An import may have brought its follow-ups in before it.
        tx.execute("UPDATE items SET piece = ? WHERE piece = ?", (piece, item.id))
    if others := _select(tx, "piece = ? AND id != ?", piece, item.id):
        lead = lead_of([item, *others])
        tx.execute("UPDATE items SET leads = id = ? WHERE piece = ?", (lead.id, piece))


def last_saved(tx: Tx) -> int:
    """A number that every `save` raises."""
    return int(tx.execute(_LAST_SAVED).fetchone()[0])


def saved_after(tx: Tx, seq: int) -> list[WorkItem]:
    return _select(tx, "id IN (SELECT item_id FROM saved_items WHERE seq > ?)", seq)


def piece_of(tx: Tx, item_id: str) -> str:
    row = tx.execute("SELECT piece FROM items WHERE id = ?", (item_id,)).fetchone()
    return str(row[0]) if row else item_id


def in_piece(tx: Tx, item_id: str) -> list[WorkItem]:
    """Every item of the piece that this one belongs to, oldest first."""
    return sorted(_select(tx, "piece = ?", piece_of(tx, item_id)), key=_age)


def lead_of(piece: Iterable[WorkItem]) -> WorkItem:
    """What is live, else what is owed, else what landed: the newest that has something to show."""

    def standing(item: WorkItem) -> tuple[object, ...]:
        urgency = -list(Section).index(item.state.section)
        is_landed = item.state is State.LANDED
        return urgency, is_landed, not item.candidate_of, item.has_substance, _age(item)

    return max(piece, key=standing)


def owed_on(piece: Sequence[WorkItem]) -> WorkItem | None:
    """The item whose ending needs the owner: the lead, or a follow-up that broke down."""
    if lead_of(piece).state.section is not Section.OPEN:
        return None
    return max((it for it in piece if it.state.section is Section.OPEN), key=_age)


def is_owed(tx: Tx, item: WorkItem) -> bool:
    """True of at most one item of a piece."""
    owed = owed_on(in_piece(tx, item.id))
    return owed is not None and owed.id == item.id


def _age(item: WorkItem) -> tuple[datetime, bool, str]:
    return item.submitted_at, item.followed_by is None, item.id


def find(tx: Tx, id_: str) -> WorkItem | None:
    return next(iter(_select(tx, "id = ?", id_)), None)


def among(tx: Tx, ids: Collection[str]) -> list[WorkItem]:
    """Those that exist, in no order."""
    where = "id IN (SELECT value FROM json_each(?))"
    return _select(tx, where, json.dumps(list(ids))) if ids else []


def get(tx: Tx, typed_id: str) -> WorkItem:
    """By its id, or any unique prefix of it."""
    id_ = expand_id(tx, "items", "wi_", typed_id)
    if id_ is None:
        raise NotFound(f"Unknown work item '{typed_id}'. `foundry queue` lists them.")
    return _select(tx, "id = ?", id_)[0]


def with_root(tx: Tx, event_id: str) -> WorkItem | None:
    return next(iter(_select(tx, "root_event_id = ?", event_id)), None)


def from_source(tx: Tx, source: Source) -> list[WorkItem]:
    return _select(tx, "source = ?", source.key)


def candidates_for(tx: Tx, task_id: str) -> list[WorkItem]:
    found = (it for it in from_source(tx, Source.of_item(task_id)) if it.candidate_of)
    return sorted(found, key=lambda it: it.candidate or 0)


def with_branch(tx: Tx, branch: str) -> list[WorkItem]:
    return _select(tx, "branch = ?", branch)


def with_landings(tx: Tx, project: str, *, pushed: bool) -> list[WorkItem]:
    where = (
        "project = ? AND json_extract(body, '$.disposition.pushed') = ?"
        " AND json_extract(body, '$.disposition.landed_commit') IS NOT NULL"
    )
    return _select(tx, where, project, pushed)


def that_landed(tx: Tx, project: str, commit: str) -> WorkItem | None:
    """Not one that the landing merely superseded."""
    where = "project = ? AND json_extract(body, '$.disposition.landed_commit') = ?"
    found = _select(tx, where, project, commit)
    return next((item for item in found if not item.outcome.superseded), None)


def awaiting_green_trunk(tx: Tx) -> list[WorkItem]:
    where = (
        "section = 'open' AND json_extract(body, '$.disposition.red_trunk') IS NOT NULL"
        " AND json_extract(body, '$.followed_by') IS NULL ORDER BY placed_at, id"
    )
    return _select(tx, where)


def occupying(tx: Tx) -> list[WorkItem]:
    return _select(tx, "occupying")


def in_section(
    tx: Tx, section: Section, only: ItemFilter = EVERY_ITEM, limit: int | None = None
) -> list[WorkItem]:
    """Running work oldest first, queued work in its turn, and finished work newest first."""
    order = "ASC" if section in (Section.RUNNING, Section.QUEUED) else "DESC"
    table, where, values = _plan(tx, section, only)
    turn = "coalesce(json_extract(body, '$.moved_up_to'), placed_at)"
    by = turn if section is Section.QUEUED else "placed_at"
    query = f"{where} ORDER BY {by} {order}, id {order} LIMIT ?"
    return _select(tx, query, *values, -1 if limit is None else limit, table=table)


def count(tx: Tx, section: Section, only: ItemFilter = EVERY_ITEM) -> int:
    """Chores are counted apart and taken off, since asking it of each row takes far longer."""
    table, where, values = _plan(tx, section, replace(only, chores=True))

    def of(rows: str) -> int:
        return int(tx.execute(f"SELECT count(*) FROM {rows} WHERE {where}", values).fetchone()[0])

    total = of(table)
    if only.chores or not total:
        return total
    return total - of(f"(SELECT DISTINCT id FROM ({_ROUTINE})) CROSS JOIN items USING (id)")


def _plan(tx: Tx, section: Section, only: ItemFilter) -> tuple[str, str, list[object]]:
    """For a search, SQLite would pick a narrow index, and then visit every row for its words."""
    where, values = _conditions(section, only)
    if not (only.pieces and only.text) or only.project or only.source:
        return "items", where, values
    # Every item of a settled piece is settled.
    few = _with_a_rare_word(tx, only.words) if section is Section.SETTLED else None
    if few is None:
        return "items INDEXED BY pieces_with_words", where, values
    theirs = "piece IN (SELECT piece FROM items WHERE id IN (SELECT value FROM json_each(?)))"
    return "items INDEXED BY items_by_piece", f"{where} AND {theirs}", [*values, json.dumps(few)]


def _with_a_rare_word(tx: Tx, words: Iterable[str]) -> list[str] | None:
    """The settled items that may have it. None if each word is common, or too short to look up."""
    for word in words:
        trigrams = {word[start : start + 3] for start in range(len(word) - 2)}
        if quoted := ['"' + it.replace('"', '""') + '"' for it in trigrams if "\0" not in it]:
            query = "SELECT id FROM settled_words WHERE settled_words MATCH ? LIMIT ?"
            found = [id_ for (id_,) in tx.execute(query, (" ".join(quoted), _FEW + 1))]
            if len(found) <= _FEW:
                return found
    return None


def _conditions(section: Section, only: ItemFilter) -> tuple[str, list[object]]:
    # A member's items have its initiative for their source, and are still the campaign's.
    of_campaign = only.source is not None and only.source.kind is SourceKind.CAMPAIGN
    source = only.source and (only.source.ref if of_campaign else only.source.key)
    from_source = "json_extract(body, '$.campaign') = ?" if of_campaign else "source = ?"
    has_word = "instr(words, ?)"
    if only.pieces:
        from_source = f"piece IN (SELECT piece FROM items WHERE {from_source})"
        has_word = (
            f"({has_word} OR piece IN (SELECT piece FROM items WHERE NOT leads AND {has_word}))"
        )
    equal_to: list[tuple[str, object]] = [
        ("section = ?", section),
        ("project = ?", only.project),
        (from_source, source),
        ("placed_at >= ?", only.since and only.since.timestamp()),
        *((has_word, word) for word in only.words),
    ]
    clauses = [clause for clause, value in equal_to if value is not None]
    values = [
        value for clause, value in equal_to if value is not None for _ in range(clause.count("?"))
    ]
    if only.pieces:
        clauses.append("leads")
    if not only.chores:
        clauses.append(NOT_ROUTINE)
    if only.states:
        clauses.append(f"state IN ({', '.join('?' * len(only.states))})")
    return " AND ".join(clauses), [*values, *only.states]


def _select(tx: Tx, where: str, *values: object, table: str = "items") -> list[WorkItem]:
    rows = tx.execute(f"SELECT body FROM {table} WHERE {where}", values)
    return [_parsed(body) if len(body) < 4096 else _parsed.__wrapped__(body) for (body,) in rows]


@lru_cache(maxsize=1024)
def _parsed(body: str) -> WorkItem:
    """Each turn of the engine and each repaint reads all that runs, little of which has changed."""
    return WorkItem.model_validate_json(body)
