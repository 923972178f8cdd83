"""The initiatives' table, and the history of their steering."""

from stores.campaign import Status
from stores.database import Tx
from stores.errors import NotFound
from stores.initiative import Initiative
from stores.steering import Steering
from stores.text import storable


def save(tx: Tx, initiative: Initiative) -> None:
    row = (initiative.name, initiative.status, initiative.to_text())
    tx.execute("INSERT OR REPLACE INTO initiatives VALUES (?, ?, ?)", row)


def find(tx: Tx, name: str) -> Initiative | None:
    return next(iter(_select(tx, "WHERE name = ?", storable(name))), None)


def get(tx: Tx, name: str) -> Initiative:
    if initiative := find(tx, name):
        return initiative
    names = (row[0] for row in tx.execute("SELECT name FROM initiatives"))
    raise NotFound.among("initiative", name, names, "`foundry initiative list` shows them.")


def by_name(tx: Tx) -> list[Initiative]:
    return _select(tx, "ORDER BY name")


def unfinished(tx: Tx) -> list[Initiative]:
    statuses = (Status.STAGED, Status.ACTIVE, Status.ESCALATED)
    return _select(tx, "WHERE status IN (?, ?, ?) ORDER BY name", *statuses)


def add_steering(tx: Tx, name: str, steering: Steering) -> None:
    tx.execute(
        "INSERT OR IGNORE INTO steerings (initiative, id, body) VALUES (?, ?, ?)",
        (name, steering.id, steering.to_text()),
    )


def steerings(tx: Tx, name: str, limit: int) -> list[Steering]:
    """Newest first."""
    query = "SELECT body FROM steerings WHERE initiative = ? ORDER BY seq DESC LIMIT ?"
    return [Steering.model_validate_json(row[0]) for row in tx.execute(query, (name, limit))]


def count_steerings(tx: Tx, name: str) -> int:
    query = "SELECT count(*) FROM steerings WHERE initiative = ?"
    return int(tx.execute(query, (name,)).fetchone()[0])


def _select(tx: Tx, clauses: str, *values: object) -> list[Initiative]:
    rows = tx.execute(f"SELECT body FROM initiatives {clauses}", values)
    return [Initiative.model_validate_json(row[0]) for row in rows]
