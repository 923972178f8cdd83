"""Storing a message for an item's agent. An engine delivers it."""

import uuid

from engine.work import lifecycle, parking, transitions
from stores import times
from stores.database import Tx
from stores.work import items, messages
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
    if item.best_of and not item.chosen:
        pass_on(tx, item)
    elif not item.questions:
        parking.look_again_at(tx, item)
    return message


def pass_on(tx: Tx, task: WorkItem) -> None:
    """Each candidate that still listens gets a copy of all that its task has been told."""
    for item in items.candidates_for(tx, task.id):
        if item.state.is_live and not item.closed_to_messages:
            known = {it.copy_of for it in messages.binding(tx, item.id)}
            for said in (it for it in messages.binding(tx, task.id) if it.id not in known):
                messages.save(tx, said.but(id=str(uuid.uuid4()), item_id=item.id, copy_of=said.id))


def count_as_heard(tx: Tx, task_id: str, by: str) -> None:
    """Whatever that candidate has not heard stays undelivered, and so sends its work back."""
    heard = {it.copy_of: it for it in messages.binding(tx, by) if it.received_at}
    for said in messages.undelivered(tx, task_id):
        if copy := heard.get(said.id):
            messages.save(tx, said.but(received_at=copy.received_at, session_id=copy.session_id))
