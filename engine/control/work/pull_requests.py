"""Resuming or landing an item whose pull request needs the owner.

No linked item is queued. The same one goes on, so that it pushes to the same pull request, and
whatever waits for the merge goes on waiting.
"""

from engine.change.following.poll import awaited_by
from engine.control.work.submission import require_agent
from engine.work import lifecycle, parking, transitions
from stores.database import Tx
from stores.errors import Refused
from stores.store import Store
from stores.work import comments, pull_requests
from stores.work.items import WorkItem
from stores.work.pull_requests import OwnersOrder


def check(store: Store, item: WorkItem, order: OwnersOrder) -> None:
    if order.agent:
        require_agent(store, store.registry.read().get(item.project), order.agent)


def revise(tx: Tx, item: WorkItem, order: OwnersOrder, origin: str) -> WorkItem:
    if (awaited := awaited_by(tx, item)) is None:
        raise Refused(f"{item.id} is looking at its pull request just now. Try again in a moment.")
    if not order.lands and (pending := comments.pending(tx, item.id)):
        order = order.but(note=f"{order.note}\n\n{comments.in_words(pending)}".strip())
        comments.mark_sent(tx, pending)
    pull_requests.save(tx, awaited.followed.but(order=order))
    parking.look_again_at(tx, item)
    action = transitions.action_on(item, "land" if order.lands else "resume", origin)
    reason = f"to be revised: {awaited.pull_request.url}"
    return lifecycle.change(
        tx, item.id, lambda it: it.but(attention=None, reason=reason, operator_action=action)
    )
