"""Triggers: the workflows that the owner has let start by themselves, and how far each has got."""

from collections.abc import Sequence
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Self

from pydantic import Field, TypeAdapter

from stores import events
from stores.database import Tx
from stores.errors import NotFound
from stores.hosting.firings import Firing, FiringHistory
from stores.record import Json, Record, Timestamp
from stores.work.source import Source, SourceKind
from stores.work.workflow_runs import WorkflowFile


class Trigger(Record):
    """One workflow in one project."""

    name: str
    file: Path
    project: str
    enabled: bool
    vars: Json = Field(default_factory=dict)
    agent: str | None = None
    event_types: tuple[str, ...]
    schedules: tuple[str, ...]
    """These two repeat its file, which then need not be read until something has happened."""
    since: Timestamp
    """When it was switched on. Nothing before that starts it."""
    seen: int
    """The last event that it has considered."""
    history: FiringHistory
    started: tuple[Timestamp, ...] = ()
    """When events last started it, as far back as a day."""

    @property
    def source(self) -> Source:
        return Source(kind=SourceKind.TRIGGER, ref=self.name)

    def noting(self, firing: Firing) -> Self:
        return self.but(history=self.history.noting(firing))

    def counting_from(self, moment: datetime, seq: int) -> Self:
        return self.but(since=moment, seen=seq, history=self.history.but(settled_until=moment))


def save(tx: Tx, trigger: Trigger) -> None:
    tx.execute("INSERT OR REPLACE INTO triggers VALUES (?, ?)", (trigger.name, trigger.to_text()))


def every(tx: Tx) -> list[Trigger]:
    rows = tx.execute("SELECT body FROM triggers ORDER BY name")
    return [Trigger.model_validate_json(body) for (body,) in rows]


def enabled(tx: Tx) -> list[Trigger]:
    return [trigger for trigger in every(tx) if trigger.enabled]


def hearing(tx: Tx, event_type: str) -> list[Trigger]:
    return [trigger for trigger in enabled(tx) if event_type in trigger.event_types]


def get(tx: Tx, typed: str) -> Trigger:
    """By its name or, if it is in only one project, its workflow's."""
    known, wanted = every(tx), typed.strip()
    found = [it for it in known if it.name == wanted]
    found = found or [it for it in known if it.file.stem.lower() == wanted.lower()]
    if len(found) == 1:
        return found[0]
    if found:
        raise NotFound(f"Say which: {', '.join(it.name for it in found)}.")
    names = [it.name for it in known]
    advice = "`foundry trigger enable WORKFLOW --project NAME` makes one."
    raise NotFound.among("trigger", wanted, names, advice)


def remove(tx: Tx, name: str) -> None:
    tx.execute("DELETE FROM triggers WHERE name = ?", (name,))
    tx.execute("DELETE FROM trigger_files WHERE name = ?", (name,))


@cache
def _files() -> TypeAdapter[tuple[WorkflowFile, ...]]:
    return TypeAdapter(tuple[WorkflowFile, ...])


def approve(tx: Tx, name: str, files: Sequence[WorkflowFile]) -> None:
    text = _files().dump_json(tuple(files)).decode()
    tx.execute("INSERT OR REPLACE INTO trigger_files VALUES (?, ?)", (name, text))


def approved_files(tx: Tx, name: str) -> tuple[WorkflowFile, ...]:
    row = tx.execute("SELECT files FROM trigger_files WHERE name = ?", (name,)).fetchone()
    return _files().validate_json(row[0])


def is_known(tx: Tx, key: str) -> bool:
    return bool(tx.execute("SELECT 1 FROM trigger_news WHERE key = ?", (key,)).fetchone())


def learn(tx: Tx, key: str) -> bool:
    """Whether this is the first time."""
    return tx.execute("INSERT OR IGNORE INTO trigger_news VALUES (?)", (key,)).rowcount == 1


def count_all_from(tx: Tx, moment: datetime) -> None:
    """For a restored copy, which cannot tell what has fired since."""
    for trigger in every(tx):
        save(tx, trigger.counting_from(moment, events.last_seq(tx)))
