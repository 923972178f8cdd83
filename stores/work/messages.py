"""Messages: what the owner tells an item's agent while the item is queued or running."""

from typing import Annotated

from stores import events
from stores.database import Tx
from stores.events import Payload
from stores.record import Omitted, Record, Timestamp
from stores.work import items
from stores.work.items import Question, WorkItem


class Message(Record):
    id: str
    """A UUID, which an agent gives back as its receipt."""
    item_id: str
    text: str
    urgent: Annotated[bool, Omitted] = False
    """It interrupts whatever the item is running."""
    answers: str | None = None
    """The words of the agent's question."""
    sent_at: Timestamp
    received_at: Timestamp | None = None
    session_id: str | None = None
    """The session that received it, which may be one of a later item."""
    mid_run: Annotated[bool, Omitted] = False
    """That session received it while it ran, and not in its prompt."""
    copy_of: str | None = None
    """The message to a task, if this is the one for a candidate of that task."""


class MessageSent(Payload):
    EVENT = "message_sent"

    message_id: str
    text: str
    urgent: bool
    answers: str | None = None


class MessageReceived(Payload):
    EVENT = "message_received"

    message_id: str
    session_id: str


class QuestionAsked(Payload):
    EVENT = "question_asked"

    item_id: str
    question: Question


def save(tx: Tx, message: Message) -> None:
    tx.execute(
        "INSERT INTO messages (id, item_id, body) VALUES (?, ?, ?)"
        " ON CONFLICT (id) DO UPDATE SET body = excluded.body",
        (message.id, message.item_id, message.to_text()),
    )


def binding(tx: Tx, item_id: str) -> list[Message]:
    """All that was said of this work, oldest first. A revert is other work than what it undoes."""
    rows = tx.execute(
        "SELECT body FROM messages WHERE item_id IN (SELECT id FROM items WHERE piece = ?)"
        " ORDER BY number",
        (items.piece_of(tx, item_id),),
    )
    said = [Message.model_validate_json(row[0]) for row in rows]
    piece = {it.id: it for it in items.in_piece(tx, item_id)} if said else {}
    said = [it for it in said if _first(piece, it.item_id) == _first(piece, item_id)]
    originals = {it.id for it in said}
    return [it for it in said if it.copy_of not in originals]


def undelivered(tx: Tx, item_id: str) -> list[Message]:
    return [it for it in binding(tx, item_id) if it.received_at is None]


def questions_of(tx: Tx, item_id: str) -> list[Question]:
    """All that its agents have asked, answered or not."""
    return [it.question for it in events.payloads_of(tx, QuestionAsked, item_id)]


def _first(piece: dict[str, WorkItem], item_id: str) -> str:
    while (earlier := piece[item_id].chosen or piece[item_id].resumes) and earlier in piece:
        item_id = earlier
    return item_id
