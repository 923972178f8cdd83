"""Labelled issues that have become tasks, and what has been said and heard on each."""

from collections.abc import Callable

from stores.database import Tx
from stores.record import Record


class WatchedIssue(Record):
    item_id: str
    """The first item of its piece."""
    project: str
    number: int
    open: bool = True
    """There may be more to say on it."""
    noticed: str | None = None
    """The key of the newest report for which a poll has been called."""
    reported: tuple[str, ...] = ()
    answers: tuple[int, ...] = ()
    """The comments that have been taken as answers."""


def save(tx: Tx, issue: WatchedIssue) -> None:
    values = (issue.item_id, issue.project, issue.open, issue.to_text())
    tx.execute("INSERT OR REPLACE INTO watched_issues VALUES (?, ?, ?, ?)", values)


def change(tx: Tx, issue: WatchedIssue, how: Callable[[WatchedIssue], WatchedIssue]) -> None:
    """Applied to the record as it stands in this transaction."""
    save(tx, how(of_piece(tx, issue.item_id) or issue))


def of_piece(tx: Tx, piece: str) -> WatchedIssue | None:
    return next(iter(_select(tx, "item_id = ?", piece)), None)


def still_open(tx: Tx, project: str) -> list[WatchedIssue]:
    return _select(tx, "open AND project = ?", project)


def _select(tx: Tx, where: str, value: str) -> list[WatchedIssue]:
    rows = tx.execute(f"SELECT body FROM watched_issues WHERE {where}", (value,))
    return [WatchedIssue.model_validate_json(row[0]) for row in rows]
