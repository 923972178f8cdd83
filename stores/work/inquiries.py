"""The owner's questions about an item's work. Each is a chain, read back from its two events."""

from stores import events
from stores.database import Tx
from stores.dispatch import chains, steps
from stores.events import Event, Payload
from stores.record import Record, Timestamp

STAGE = "answer"


class InquiryMade(Payload):
    EVENT = "inquiry_made"

    question: str
    provider: str


class InquiryAnswered(Payload):
    EVENT = "inquiry_answered"

    answer: str


class Inquiry(Record):
    id: str
    item_id: str
    question: str
    asked_at: Timestamp
    answer: str | None = None
    failure: str | None = None
    """Why it has ended with no answer."""

    @property
    def is_open(self) -> bool:
        return self.answer is None and self.failure is None

    @property
    def in_words(self) -> str:
        return f"The owner asked: {self.question}\nAn agent answered: {self.answer}"


def of_item(tx: Tx, item_id: str) -> list[Inquiry]:
    """Oldest first."""
    made = events.of_item(tx, item_id, [InquiryMade.EVENT])
    return [_read(tx, item_id, logged.event) for logged in made]


def _read(tx: Tx, item_id: str, root: Event) -> Inquiry:
    asked = InquiryMade.model_validate(root.payload)
    found = Inquiry(id=root.id, item_id=item_id, question=asked.question, asked_at=root.occurred_at)
    if answered := events.latest(tx, InquiryAnswered, root.id):
        return found.but(answer=answered.answer)
    if chains.get(tx, root.id).finished_at is None:
        return found
    return found.but(failure="; ".join(step.summary for step in steps.started_in(tx, root.id)))
