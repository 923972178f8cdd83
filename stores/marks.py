"""Named positions: how far the log is exported, when the owner last looked."""

from stores.database import Tx


def get(tx: Tx, name: str) -> float | None:
    row = tx.execute("SELECT value FROM marks WHERE name = ?", (name,)).fetchone()
    return None if row is None else float(row["value"])


def put(tx: Tx, name: str, value: float) -> None:
    tx.execute("INSERT OR REPLACE INTO marks (name, value) VALUES (?, ?)", (name, value))


def remove(tx: Tx, name: str) -> None:
    tx.execute("DELETE FROM marks WHERE name = ?", (name,))


def take_all(tx: Tx, prefix: str) -> list[str]:
    """Removes those whose names begin so, and returns the rest of each name."""
    rows = tx.execute("SELECT name FROM marks WHERE name GLOB ?", (f"{prefix}*",)).fetchall()
    for row in rows:
        remove(tx, row["name"])
    return [row["name"].removeprefix(prefix) for row in rows]
