"""Comments on lines of a change. They are kept until they are sent, and go together."""

from functools import partial

from engine.control.owner import require_owner, required_text
from engine.control.work import actions, follow_ups, queue
from engine.control.work.actions import Action
from engine.control.work.diffs import find_work
from engine.control.work.queue import Row
from engine.control.work.quotes import quote_at
from stores.database import Tx
from stores.errors import NotFound, Refused
from stores.store import Store
from stores.work import comments, items
from stores.work.comments import Comment, Quote
from stores.work.items import State, WorkItem


def refusal(row: Row) -> str | None:
    """Why no comment on this piece of work could reach an agent."""
    lead = row.lead
    if lead.state.is_live or lead.state is State.LANDED:
        return None
    return actions.refusal(Action.RESUME, Row(lead))


async def add_at(
    store: Store,
    item_id: str,
    location: str,
    text: str,
    *,
    attempt: int | None = None,
    removed: bool = False,
) -> Comment:
    """At `PATH:LINE`, or `PATH:FIRST-LAST`."""
    await require_owner(store)
    detail = await queue.detail(store, item_id)
    work = await find_work(store, detail, attempt)
    if work is None:
        raise Refused(f"{detail.item.id} has no work to comment on.")
    return await add(store, item_id, await quote_at(work, location, removed=removed), text)


async def add(store: Store, item_id: str, quote: Quote, text: str) -> Comment:
    said = required_text(text, "A comment")

    def keep(tx: Tx) -> Comment:
        item = items.get(tx, item_id)
        if why := refusal(queue.row_of(tx, item)):
            raise Refused(why)
        return comments.add(tx, item.id, quote, said)

    await require_owner(store)
    return await store.db.transaction(keep)


async def reword(store: Store, item_id: str, number: int, text: str) -> Comment:
    said = required_text(text, "A comment")
    await require_owner(store)
    return await store.db.transaction(
        lambda tx: comments.save(tx, _pending(tx, item_id, number).but(text=said))
    )


async def remove(store: Store, item_id: str, *numbers: int) -> None:
    def drop(tx: Tx) -> None:
        for number in set(numbers):
            comments.remove(tx, _pending(tx, item_id, number))

    await require_owner(store)
    await store.db.transaction(drop)


async def send(store: Store, item_id: str, *, origin: str | None = None) -> WorkItem:
    """To wherever the piece of work now stands. Returns the item that will act on them."""
    await require_owner(store)
    row = (await queue.detail(store, item_id)).row
    await store.db.read(partial(_all_pending, item_id=row.item.id))
    lead = (await queue.detail(store, row.lead.id)).row
    resumable = actions.target(Action.RESUME, lead).item
    [linked] = await follow_ups.resume(store, [resumable.id], origin=origin)
    return linked


def _all_pending(tx: Tx, item_id: str) -> list[Comment]:
    if not (found := comments.pending(tx, item_id)):
        raise Refused(f"{item_id} has no pending comments.")
    return found


def _pending(tx: Tx, item_id: str, number: int) -> Comment:
    item = items.get(tx, item_id)
    found = next((it for it in comments.of_piece(tx, item.id) if it.number == number), None)
    if found is None:
        raise NotFound(f"{item.id} has no comment {number}. `foundry queue comments` lists them.")
    if not found.is_pending:
        raise Refused(f"Comment {number} has already been sent.")
    return found
