"""How a workflow run stood each time it arrived at a node, for a rewind or a fork to go back to.

Each names the one before it. So a run's past is the line back from its latest, and that leaves out
whatever a rewind has undone.
"""

from stores.database import Tx
from stores.errors import NotFound
from stores.record import Record
from stores.work.workflow_runs import Frame, Mark, WorkflowRun

_AT = "FROM workflow_checkpoints WHERE item_id = ? AND step = ? AND node = ?"


class Checkpoint(Record):
    """Its fields are the run's."""

    follows: Mark | None = None
    frames: tuple[Frame, ...]
    saved: str | None = None
    """None if nothing had been edited."""
    asked: dict[str, str]
    account: str
    guidance: tuple[str, ...]


def save(tx: Tx, mark: Mark, checkpoint: Checkpoint) -> None:
    follows = checkpoint.follows and checkpoint.follows.to_text()
    tx.execute(
        "INSERT OR REPLACE INTO workflow_checkpoints VALUES (?, ?, ?, ?, ?)",
        (*_key(mark), follows, checkpoint.to_text()),
    )


def get(tx: Tx, mark: Mark) -> Checkpoint:
    row = tx.execute(f"SELECT body {_AT}", _key(mark)).fetchone()
    if row is None:
        raise NotFound(f"{mark.item_id} did not reach '{mark.node}' at step {mark.step}.")
    return Checkpoint.model_validate_json(row[0])


def past_of(tx: Tx, run: WorkflowRun) -> list[Mark]:
    """Oldest first."""
    found, mark = [], run.checkpoint
    while mark and (row := tx.execute(f"SELECT follows {_AT}", _key(mark)).fetchone()):
        found.append(mark)
        mark = Mark.model_validate_json(row[0]) if row[0] else None
    return found[::-1]


def _key(mark: Mark) -> tuple[str, int, str]:
    return mark.item_id, mark.step, mark.node
