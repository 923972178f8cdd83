"""The events that an ops digest has already told of, each by its key."""

from collections.abc import Mapping
from datetime import datetime

from stores.database import Tx


def has(tx: Tx, key: str) -> bool:
    return tx.execute("SELECT 1 FROM reported WHERE key = ?", (key,)).fetchone() is not None


def add(tx: Tx, occurred: Mapping[str, datetime]) -> None:
    for key, moment in occurred.items():
        tx.execute("INSERT OR REPLACE INTO reported VALUES (?, ?)", (key, moment.timestamp()))


def forget_before(tx: Tx, moment: datetime) -> None:
    tx.execute("DELETE FROM reported WHERE occurred_at < ?", (moment.timestamp(),))
