"""Fan-outs that still wait for their children. A gather is deleted when it is delivered."""

from stores.database import Tx
from stores.record import Json, Record, Timestamp


class Gather(Record):
    id: str
    chain_id: str
    """The chain that scattered, and that carries on with the reduce event."""
    step_id: int
    children: tuple[str, ...]
    """The ids of the children's root events."""
    completed_by: tuple[str, ...]
    reduce_event: str
    context: Json
    gives_up_at: Timestamp | None = None


def add(tx: Tx, gather: Gather) -> None:
    tx.execute(
        "INSERT INTO gathers (id, chain_id, body) VALUES (?, ?, ?)",
        (gather.id, gather.chain_id, gather.to_text()),
    )


def remove(tx: Tx, id_: str) -> None:
    tx.execute("DELETE FROM gathers WHERE id = ?", (id_,))


def waiting(tx: Tx) -> list[Gather]:
    return [Gather.model_validate_json(row[0]) for row in tx.execute("SELECT body FROM gathers")]
