"""Alerts, and the record of each one's delivery to each target."""

from enum import StrEnum
from typing import Literal

from stores.database import Tx
from stores.record import Record, Timestamp


class AlertTopic(StrEnum):
    QUESTION = "question"
    FAILURE = "failure"
    OUTAGE = "outage"
    CAP = "cap"
    SUMMARY = "summary"


class Alert(Record):
    """As an alert command reads it."""

    id: str
    """The same occurrence always has the same id, which is what keeps it from being sent twice."""
    topic: AlertTopic | Literal["test"]
    title: str
    body: str
    occurred_at: Timestamp
    project: str | None = None
    item_id: str | None = None
    campaign: str | None = None


class Delivery(Record):
    alert: Alert
    target: str
    due_at: Timestamp | None = None
    """None once it has been sent or given up."""
    attempts: int = 0
    fault: str | None = None
    """Why the last attempt failed."""


def enqueue(tx: Tx, delivery: Delivery) -> None:
    """Does nothing if the target has been owed this alert before."""
    tx.execute(
        "INSERT OR IGNORE INTO deliveries (alert, target, pending, body) VALUES (?, ?, 1, ?)",
        (delivery.alert.id, delivery.target, delivery.to_text()),
    )


def save(tx: Tx, delivery: Delivery) -> None:
    tx.execute(
        "UPDATE deliveries SET pending = ?, body = ? WHERE alert = ? AND target = ?",
        (delivery.due_at is not None, delivery.to_text(), delivery.alert.id, delivery.target),
    )


def pending(tx: Tx) -> list[Delivery]:
    """Oldest first."""
    return _select(tx, "pending ORDER BY id")


def last_tried(tx: Tx, target: str) -> Delivery | None:
    where = "target = ? AND json_extract(body, '$.attempts') ORDER BY id DESC LIMIT 1"
    return next(iter(_select(tx, where, target)), None)


def _select(tx: Tx, where: str, *values: object) -> list[Delivery]:
    rows = tx.execute(f"SELECT body FROM deliveries WHERE {where}", values)
    return [Delivery.model_validate_json(row[0]) for row in rows]
