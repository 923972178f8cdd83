"""Looks: each time that a supervisor, or the rule beside it, woke, and what came of it.

What a look says to an agent is kept here and not among the owner's messages, so that it can never
bind a reviewer, hold a landing or count as the owner's doing.
"""

from enum import StrEnum

from stores.database import Tx
from stores.events import Payload
from stores.record import Record, Timestamp

STAGE = "supervise"


class Deed(StrEnum):
    NOTHING = "nothing"
    MESSAGE = "message"
    INTERRUPT = "interrupt"
    STOP = "stop"
    FAILED = "failed"
    """The supervisor gave no answer."""
    SPENT = "spent"
    """It has reached a limit, and looks no more."""


class Look(Record):
    id: str
    """A UUID, which an agent gives back as the receipt for its message."""
    item_id: str
    post: str
    """What is watched: a workflow's node, or else the change. Each post has its own limits."""
    session_id: str
    """The one that was watched."""
    offset: int
    """How much of its transcript had been read."""
    cause: str
    repeated: str | None = None
    """The command, if it was the rule that looked."""
    at: Timestamp
    key: str | None = None
    """Names the supervisor's own sessions."""
    deed: Deed | None = None
    """None while the supervisor thinks."""
    text: str = ""
    received_by: str | None = None
    """The session that was given its message."""

    @property
    def by_rule(self) -> bool:
        return self.repeated is not None

    @property
    def speaks(self) -> bool:
        return self.deed in (Deed.MESSAGE, Deed.INTERRUPT)


class SupervisorLooked(Payload):
    EVENT = "supervisor_looked"

    look_id: str
    session_id: str
    by_rule: bool
    cause: str
    deed: Deed
    text: str


def save(tx: Tx, look: Look) -> None:
    tx.execute(
        "INSERT INTO supervisor_looks (id, item_id, body) VALUES (?, ?, ?)"
        " ON CONFLICT (id) DO UPDATE SET body = excluded.body",
        (look.id, look.item_id, look.to_text()),
    )


def of_item(tx: Tx, item_id: str) -> list[Look]:
    rows = tx.execute(
        "SELECT body FROM supervisor_looks WHERE item_id = ? ORDER BY number", (item_id,)
    )
    return [Look.model_validate_json(row[0]) for row in rows]
