"""Events that a change of records announced, and that blocks have yet to be given.

Such a change may be made by any process, or deep in a step's transaction, with no router to hand.
"""

from stores.database import Tx


def add(tx: Tx, event_id: str) -> None:
    tx.execute("INSERT INTO undelivered (event_id) VALUES (?)", (event_id,))


def exist(tx: Tx) -> bool:
    return tx.execute("SELECT 1 FROM undelivered LIMIT 1").fetchone() is not None


def take_all(tx: Tx) -> list[str]:
    """Oldest first."""
    ids = [row[0] for row in tx.execute("SELECT event_id FROM undelivered ORDER BY rowid")]
    if ids:
        tx.execute("DELETE FROM undelivered")
    return ids
