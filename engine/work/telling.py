"""Storing a message for an item's agent. An engine delivers it."""

import uuid

from engine.work import lifecycle, parking, transitions
from stores import times
from stores.database import Tx
from stores.work import messages
from stores.work.items import WorkItem
from stores.work.messages import Message, MessageSent


def send(tx: Tx, item: WorkItem, text: str, now: bool = False) -> Message:
    """It answers the oldest open question, if there is one. A number picks one of its options."""
    question = next(iter(item.questions), None)
    message = Message(
        id=str(uuid.uuid4()),
        item_id=item.id,
        text=transitions.answer_from(text, question.options) if question else text,
        urgent=now,
        answers=question and question.text,
        sent_at=times.now(),
    )
    messages.save(tx, message)
    sent = MessageSent(
        message_id=message.id, text=message.text, urgent=now, answers=message.answers
    )
    lifecycle.note(tx, item, sent)
    item = lifecycle.change(tx, item.id, transitions.answer)
    if not item.questions:
        parking.look_again_at(tx, item)
    return message
