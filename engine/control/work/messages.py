"""Writing to an item's agent, which is also how its question is answered."""

from collections.abc import Sequence

from engine.control.owner import require_owner, required_text
from engine.control.work import actions
from engine.control.work.actions import Action
from engine.control.work.queue import row_of
from engine.formations.tasks.payloads import request_of
from engine.work import telling
from stores import events
from stores.database import Tx
from stores.dispatch import steps
from stores.errors import Refused
from stores.events import Event, Throttle
from stores.store import Store
from stores.work import items
from stores.work.items import WorkItem
from stores.work.messages import Message


async def tell(store: Store, ids: Sequence[str], text: str, *, now: bool = False) -> list[Message]:
    """It is only stored here, and an engine delivers it. All the items are told, or none.

    An item that has been followed up passes it on to the one that is under way.
    """
    said = required_text(text, "A message")
    await require_owner(store)

    def apply(tx: Tx) -> list[Message]:
        rows = (row_of(tx, items.get(tx, id_)) for id_ in ids)
        named = {item.id: item for item in (row.overtaken_by or row.item for row in rows)}
        return [tell_in(tx, item, said, now) for item in named.values()]

    return await store.db.transaction(apply)


async def answer_agents(store: Store, ids: Sequence[str], answer: str) -> list[WorkItem]:
    """For `decide`. Empty if none of these is a running item whose agent has asked something."""
    await require_owner(store)

    def apply(tx: Tx) -> list[WorkItem]:
        named = {item.id: item for item in (items.get(tx, id_) for id_ in ids)}
        asking = [item for item in named.values() if item.questions]
        if asking and len(asking) < len(named):
            raise Refused(f"{asking[0].id} is still running. Answer it apart from the others.")
        return [items.get(tx, tell_in(tx, item, answer).item_id) for item in asking]

    return await store.db.transaction(apply)


def tell_in(tx: Tx, item: WorkItem, text: str, now: bool = False) -> Message:
    _require_listening(tx, item)
    return telling.send(tx, item, text, now)


def _require_listening(tx: Tx, item: WorkItem) -> None:
    step = steps.next_in(tx, item.root_event_id)
    if step and step.irrevocable:  # The first release marked a landing only in its step.
        item = item.but(closed_to_messages=True)
    actions.require(Action.TELL, row_of(tx, item))
    root = events.get(tx, item.root_event_id)
    if root.throttle is Throttle.DRY_RUN:
        raise Refused(f"{item.id} is a dry run, so no agent would read a message.")
    if not (request_of(tx, item) or _other_work_takes_messages(root)):
        raise Refused(f"{item.id} makes no change, so it has no agent that would read a message.")


def _other_work_takes_messages(root: Event) -> bool:
    from engine.formations.catalog import is_work_root, work_root_payload  # Slow to import.

    return is_work_root(root.event_type) and work_root_payload(root).takes_messages
