"""Comments on lines of a change. They are kept until they are sent, and go together."""

from functools import partial

from engine.control.owner import require_owner, required_text
from engine.control.work import actions, building_on, directions, follow_ups, messages, queue
from engine.control.work.actions import Action
from engine.control.work.diffs import find_work
from engine.control.work.directions import Direction
from engine.control.work.queue import Row
from engine.control.work.quotes import quote_at
from stores.database import Tx
from stores.errors import NotFound, Refused
from stores.store import Store
from stores.text import one_line
from stores.work import comments, items
from stores.work.comments import Comment, Quote
from stores.work.items import State, WorkItem


def refusal(row: Row) -> str | None:
    """Why no comment on this piece of work could reach an agent."""
    lead = Row(row.lead, linked=row.linked)
    if lead.item.state is State.LANDED:
        return directions.refusal(Direction.FOLLOW_UP, lead)
    return None if lead.item.state.is_live else actions.refusal(Action.RESUME, lead)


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

    def standing(tx: Tx) -> tuple[Row, list[Comment]]:
        lead = items.lead_of(items.in_piece(tx, items.get(tx, item_id).id))
        return queue.row_of(tx, lead), _all_pending(tx, lead.id)

    await require_owner(store)
    row, pending = await store.db.read(standing)
    if row.item.state.is_live:
        return await store.db.transaction(partial(_tell, item_id=row.item.id))
    if row.item.state is State.LANDED:
        return await _follow_up(store, row, pending, origin)
    resumable = actions.target(Action.RESUME, row).item
    [linked] = await follow_ups.resume(store, [resumable.id], origin=origin)
    return linked


def _tell(tx: Tx, item_id: str) -> WorkItem:
    item, pending = items.get(tx, item_id), _all_pending(tx, item_id)
    if item.questions:  # A message would be taken for the answer.
        raise Refused(f"The agent of {item.id} has asked a question. Answer that first.")
    messages.tell_in(tx, item, comments.in_words(pending))
    comments.mark_sent(tx, pending)
    return items.get(tx, item_id)


async def _follow_up(store: Store, row: Row, sent: list[Comment], origin: str | None) -> WorkItem:
    def mark(tx: Tx, _: WorkItem) -> None:
        if _all_pending(tx, row.item.id) != sent:
            raise Refused("The comments changed as they were being sent. Send them again.")
        comments.mark_sent(tx, sent)

    title = f"Act on comments: {one_line(row.objective, 54)}"
    objective = f"{title}\n\n{comments.in_words(sent)}"
    return await building_on.follow_up(store, row.item.id, objective, origin=origin, then=mark)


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
