"""Which pull requests have been reviewed, so that none is paid for twice."""

from collections.abc import Collection
from datetime import datetime

from stores import times
from stores.database import Tx
from stores.record import Record


class PostedReview(Record):
    url: str
    commit: str
    passed: bool
    item_id: str


def latest(tx: Tx, url: str) -> PostedReview | None:
    row = tx.execute("SELECT body FROM pull_request_reviews WHERE url = ?", (url,)).fetchone()
    return PostedReview.model_validate_json(row[0]) if row and row[0] else None


def save(tx: Tx, review: PostedReview) -> None:
    values = (review.url, review.to_text())
    tx.execute("INSERT OR REPLACE INTO pull_request_reviews VALUES (?, ?)", values)


def is_seen(tx: Tx, url: str) -> bool:
    return bool(tx.execute("SELECT 1 FROM pull_request_reviews WHERE url = ?", (url,)).fetchone())


def see(tx: Tx, url: str) -> bool:
    """Whether this is the first time."""
    sql = "INSERT OR IGNORE INTO pull_request_reviews (url) VALUES (?)"
    return tx.execute(sql, (url,)).rowcount == 1


def watched_since(tx: Tx, project: str, start: datetime) -> datetime:
    """From when its pull requests count as new. That is `start`, the first time it is asked."""
    tx.execute("INSERT OR IGNORE INTO review_watches VALUES (?, ?)", (project, times.stored(start)))
    row = tx.execute("SELECT since FROM review_watches WHERE project = ?", (project,)).fetchone()
    return datetime.fromisoformat(row[0])


def watch_only(tx: Tx, projects: Collection[str]) -> None:
    """What is opened while a project is not watched is never new."""
    for (watched,) in tx.execute("SELECT project FROM review_watches").fetchall():
        if watched not in projects:
            tx.execute("DELETE FROM review_watches WHERE project = ?", (watched,))
