"""Providers that cannot be used just now."""

from stores import times
from stores.database import Tx
from stores.record import Record, Timestamp


class Outage(Record):
    provider: str
    kind: str
    message: str
    since: Timestamp
    until: Timestamp | None = None
    """None if only the owner can end it."""

    @property
    def reason(self) -> str:
        until = f" until {times.rfc3339(self.until.replace(microsecond=0))}" if self.until else ""
        kind = f" ({self.known_kind})" if self.known_kind else ""
        return f"provider {self.provider} unavailable{until}{kind}: {self.message}"

    @property
    def known_kind(self) -> str:
        """Empty for a program of the owner's, which says only that it is unavailable."""
        return "" if self.kind == "unavailable" else self.kind


def save(tx: Tx, outage: Outage) -> None:
    tx.execute("INSERT OR REPLACE INTO outages VALUES (?, ?)", (outage.provider, outage.to_text()))


def remove(tx: Tx, provider: str) -> None:
    tx.execute("DELETE FROM outages WHERE provider = ?", (provider,))


def current(tx: Tx) -> dict[str, Outage]:
    found = (Outage.model_validate_json(row[0]) for row in tx.execute("SELECT body FROM outages"))
    return {it.provider: it for it in found if it.until is None or it.until > times.now()}
