"""Events: immutable facts, in the order they were committed.

Imported events are numbered below zero. That puts them before all others, and out of the sight of
whatever follows the log or looks for the latest of a type: they are there only to be read.
"""

import hashlib
import json
from collections.abc import Collection
from datetime import datetime, timedelta
from enum import StrEnum
from typing import ClassVar, NamedTuple, TypeVar

from pydantic_core import to_json

from stores import times
from stores.database import Tx
from stores.record import Json, Record, Timestamp
from stores.work.source import Source

_EARLIEST = -(2**62)
_INSERT = (
    "INSERT INTO events (seq, id, event_type, project, trace_id, chain_id, item_id, step_id, body)"
    " VALUES ((SELECT {} FROM events WHERE {}), ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO NOTHING"
)
_INSERT_OWN = _INSERT.format("coalesce(max(seq), 0) + 1", "seq > 0")
_INSERT_EARLIER = _INSERT.format(f"coalesce(max(seq), {_EARLIEST}) + 1", "seq < 0")
AUDIT_ONLY = "audit_only"
"""The Rust Foundry's earlier name for a run that looks and changes nothing."""


class Throttle(StrEnum):
    FULL = "full"
    DRY_RUN = "dry_run"

    @classmethod
    def _missing_(cls, value: object) -> "Throttle | None":
        return cls.DRY_RUN if value == AUDIT_ONLY else None


class Payload(Record):
    """What one type of event says."""

    EVENT: ClassVar[str]
    REPEATS_PROJECT: ClassVar[bool] = True


P = TypeVar("P", bound=Payload)


class Envelope(Record):
    """Where an event sits: its trace, its cause, and what it passes on to its consequences."""

    project: str
    throttle: Throttle = Throttle.FULL
    trace_id: str | None = None
    span_id: str | None = None
    parent_span_id: str | None = None
    causation_id: str | None = None
    gather_id: str | None = None
    source: Source | None = None


_OF_ENVELOPE = tuple(Envelope.model_fields)
_sorted_json = json.JSONEncoder(separators=(",", ":"), sort_keys=True, ensure_ascii=False).encode


class Event(Envelope):
    id: str
    event_type: str
    occurred_at: Timestamp
    recorded_at: Timestamp
    payload: Json

    def to_line(self) -> str:
        """The event log's form: compact, keys in a fixed order, payload keys sorted."""
        moments = times.stored(self.occurred_at), times.stored(self.recorded_at)
        return _line(self.id, self.event_type, self, *moments, _sorted_json(self.payload))


class Filing(NamedTuple):
    """The chain, work item and step that an event is filed under."""

    chain_id: str | None = None
    item_id: str | None = None
    step_id: int | None = None


class Logged(NamedTuple):
    seq: int
    event: Event
    filing: Filing


class StoredLine(NamedTuple):
    """An event as it is stored, for copying without parsing it."""

    seq: int
    month: str
    text: str


def append(tx: Tx, event_type: str, payload: Json, envelope: Envelope, filing: Filing) -> Event:
    id_, moment = insert(tx, event_type, payload, envelope, filing)
    told = {name: getattr(envelope, name) for name in _OF_ENVELOPE}
    return Event(
        id=id_,
        event_type=event_type,
        occurred_at=moment,
        recorded_at=moment,
        payload=payload,
        **told,
    )


def insert(
    tx: Tx, event_type: str, payload: Json, envelope: Envelope, filing: Filing
) -> tuple[str, datetime]:
    """Returns its id and time."""
    moment, said, project = times.now(), _sorted_json(payload), envelope.project
    while True:
        content = event_type + project + times.rfc3339(moment) + said
        id_, at = "evt_" + hashlib.sha256(content.encode()).hexdigest()[:24], times.stored(moment)
        line = _line(id_, event_type, envelope, at, at, said)
        row = (id_, event_type, project, envelope.trace_id, *filing, line)
        if tx.execute(_INSERT_OWN, row).rowcount:
            return id_, moment
        # The id is a hash of the content, so a twin in the same instant moves to the next one.
        moment += timedelta(microseconds=1)


def add_earlier(tx: Tx, event: Event, filing: Filing) -> bool:
    """An imported event. Returns whether it is new."""
    return bool(tx.execute(_INSERT_EARLIER, _row_of(event, filing)).rowcount)


def refile_earlier(tx: Tx, event: Event, step_id: int | None) -> None:
    """An imported event, once its trace or the step that emitted it is known."""
    tx.execute(
        "UPDATE events SET trace_id = ?, step_id = ?, body = ? WHERE id = ? AND seq < 0",
        (event.trace_id, step_id, event.to_line(), event.id),
    )


def earlier_without_trace(tx: Tx, limit: int) -> list[Logged]:
    return _select(tx, "trace_id IS NULL AND seq < 0 ORDER BY seq LIMIT ?", limit)


def add_later(tx: Tx, event: Event, filing: Filing) -> None:
    """One of this home's own, which a restored copy was too old to have."""
    tx.execute(_INSERT_OWN, _row_of(event, filing))


def _row_of(event: Event, filing: Filing) -> tuple[object, ...]:
    return event.id, event.event_type, event.project, event.trace_id, *filing, event.to_line()


def logged(tx: Tx, id_: str) -> list[Logged]:
    """One or none."""
    return _select(tx, "id = ?", id_)


def find(tx: Tx, id_: str) -> Event | None:
    return next((it.event for it in logged(tx, id_)), None)


def is_own(tx: Tx, id_: str) -> bool:
    """It happened in this home, as opposed to being imported."""
    return (seq_of(tx, id_) or 0) > 0


def get(tx: Tx, id_: str) -> Event:
    return _select(tx, "id = ?", id_)[0].event


def after(tx: Tx, seq: int, limit: int = 500) -> list[Logged]:
    return _select(tx, "seq > ? ORDER BY seq LIMIT ?", seq, limit)


def lines_after(tx: Tx, seq: int, limit: int = 2000) -> list[StoredLine]:
    rows = tx.execute(
        "SELECT seq, substr(json_extract(body, '$.recorded_at'), 1, 7), body FROM events"
        " WHERE seq > ? ORDER BY seq LIMIT ?",
        (seq, limit),
    )
    return [StoredLine(*row) for row in rows]


def of_types_after(tx: Tx, types: Collection[str], seq: int) -> list[Logged]:
    # Told only to order by seq, SQLite would read every later event rather than use the index.
    where = f"event_type IN ({', '.join('?' * len(types))}) AND seq > ?"
    return _select(tx, f"{where} ORDER BY +seq", *types, seq)


def in_trace(tx: Tx, trace_id: str, after_seq: int = _EARLIEST) -> list[Logged]:
    return _select(tx, "trace_id = ? AND seq > ? ORDER BY seq", trace_id, after_seq)


def first_in_trace(tx: Tx, trace_id: str) -> Event | None:
    return next(
        (it.event for it in _select(tx, "trace_id = ? ORDER BY seq LIMIT 1", trace_id)), None
    )


def last_in_span(tx: Tx, span_id: str) -> Event | None:
    """It has no index, so it reads back from the newest event."""
    where = "instr(body, ?) AND json_extract(body, '$.span_id') = ? ORDER BY seq DESC LIMIT 1"
    return next((it.event for it in _select(tx, where, span_id, span_id)), None)


def of_item(tx: Tx, item_id: str, types: Collection[str] = ()) -> list[Logged]:
    of_type = f"AND event_type IN ({', '.join('?' * len(types))})" if types else ""
    return _select(tx, f"item_id = ? {of_type} ORDER BY seq", item_id, *types)


def in_chain(tx: Tx, chain_id: str, types: Collection[str]) -> list[Logged]:
    where = f"chain_id = ? AND event_type IN ({', '.join('?' * len(types))})"
    return _select(tx, f"{where} ORDER BY seq", chain_id, *types)


def last_in_chain(tx: Tx, chain_id: str, types: Collection[str]) -> Event | None:
    found = in_chain(tx, chain_id, types)
    return found[-1].event if found else None


def newest_first(tx: Tx, event_type: str, limit: int, **payload: str) -> list[Event]:
    """Of a type, with these values in their payloads, and without those of dry runs."""
    return _newest(tx, "seq > 0", event_type, limit, payload)


def last_earlier(tx: Tx, event_type: str, **payload: str) -> Event | None:
    """Likewise, among those that were imported."""
    return next(iter(_newest(tx, "seq < 0", event_type, 1, payload)), None)


def _newest(tx: Tx, era: str, event_type: str, limit: int, payload: Json) -> list[Event]:
    wanted = {"$.throttle": str(Throttle.FULL)} | {f"$.payload.{k}": v for k, v in payload.items()}
    where = f"{era} AND event_type = ?{' AND json_extract(body, ?) = ?' * len(wanted)}"
    values = [part for pair in wanted.items() for part in pair]
    found = _select(tx, f"{where} ORDER BY seq DESC LIMIT ?", event_type, *values, limit)
    return [it.event for it in found]


def last_real(tx: Tx, event_type: str) -> Event | None:
    """The latest of a type that was no dry run."""
    return next(iter(newest_first(tx, event_type, 1)), None)


def last_about(tx: Tx, project: str, event_type: str, unless: str) -> Event | None:
    """The project's latest of a type, but for those whose payload sets the key `unless`."""
    where = (
        "event_type = ? AND project = ? AND coalesce(json_extract(body, ?), 0) = 0"
        " AND seq > 0 ORDER BY seq DESC LIMIT 1"
    )
    found = _select(tx, where, event_type, project, f"$.payload.{unless}")
    return found[0].event if found else None


def real_since(
    tx: Tx, types: Collection[str], moment: datetime, project: str | None = None
) -> list[Logged]:
    """Oldest first, without those of dry runs."""
    where = (
        f"event_type IN ({', '.join('?' * len(types))}) AND project = coalesce(?, project)"
        " AND julianday(json_extract(body, '$.occurred_at')) >= julianday(?)"
        " AND json_extract(body, '$.throttle') = ? AND seq > 0 ORDER BY +seq"
    )
    found = _select(tx, where, *types, project, times.rfc3339(moment), Throttle.FULL)
    return [it for it in found if it.event.occurred_at > moment]  # SQLite rounds to a millisecond.


def latest(tx: Tx, kind: type[P], chain_id: str) -> P | None:
    """The root counts, though it is not filed under its own chain."""
    event = last_in_chain(tx, chain_id, [kind.EVENT]) or get(tx, chain_id)
    return kind.model_validate(event.payload) if event.event_type == kind.EVENT else None


def payloads_of(tx: Tx, kind: type[P], item_id: str) -> list[P]:
    return [kind.model_validate(it.event.payload) for it in of_item(tx, item_id, [kind.EVENT])]


def last_seq(tx: Tx) -> int:
    return int(tx.execute("SELECT max(coalesce(max(seq), 0), 0) FROM events").fetchone()[0])


def seq_of(tx: Tx, id_: str) -> int | None:
    row = tx.execute("SELECT seq FROM events WHERE id = ?", (id_,)).fetchone()
    return None if row is None else int(row["seq"])


def _select(tx: Tx, where: str, *values: object) -> list[Logged]:
    rows = tx.execute(
        f"SELECT seq, body, chain_id, item_id, step_id FROM events WHERE {where}", values
    )
    return [Logged(row[0], Event.model_validate_json(row[1]), Filing(*row[2:])) for row in rows]


def _line(
    id_: str, event_type: str, envelope: Envelope, occurred_at: str, recorded_at: str, payload: str
) -> str:
    head = {
        "id": id_,
        "event_type": event_type,
        "project": envelope.project,
        "occurred_at": occurred_at,
        "recorded_at": recorded_at,
        **{name: value for name in _OF_ENVELOPE if (value := getattr(envelope, name)) is not None},
    }
    return f'{to_json(head, exclude_none=True).decode()[:-1]},"payload":{payload}}}'
