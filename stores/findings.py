"""The findings' table."""

from stores.database import Tx
from stores.finding import Finding


def save(tx: Tx, finding: Finding) -> None:
    """A changed finding keeps its place in the order."""
    tx.execute(
        "INSERT INTO findings (initiative, id, body) VALUES (?, ?, ?)"
        " ON CONFLICT (initiative, id) DO UPDATE SET body = excluded.body",
        (finding.initiative, finding.id, finding.to_text()),
    )


def find(tx: Tx, initiative: str, id_: str) -> Finding | None:
    return next(iter(_select(tx, "initiative = ? AND id = ?", initiative, id_)), None)


def of_initiative(tx: Tx, name: str) -> list[Finding]:
    """Newest first."""
    return _select(tx, "initiative = ? ORDER BY seq DESC", name)


def _select(tx: Tx, where: str, *values: object) -> list[Finding]:
    rows = tx.execute(f"SELECT body FROM findings WHERE {where}", values)
    return [Finding.model_validate_json(row[0]) for row in rows]
