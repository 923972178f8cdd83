"""Saying what becomes of an item before its last step has run."""

from functools import partial

from engine.core import Change, StepContext
from engine.work import lifecycle
from stores.work_item import Disposition, Settlement, State, WorkItem


def record_disposition(item_id: str, disposition: Disposition) -> Change:
    def record(item: WorkItem) -> WorkItem:
        whole = disposition.after(item.outcome)
        return item.but(disposition=None if whole == Disposition() else whole)

    return partial(lifecycle.change, item_id=item_id, transition=record)


def will_settle(step: StepContext, state: State, reason: str) -> Change:
    """Adds to what was said before. Anything that needs the owner outweighs a landing."""

    def note(item: WorkItem) -> WorkItem:
        said = [Settlement(state=state, reason=reason)]
        if item.settles_as:
            said = sorted([item.settles_as, *said], key=lambda it: it.state is State.LANDED)
        reasons = "; ".join(dict.fromkeys(each.reason for each in said))
        return item.but(settles_as=Settlement(state=said[0].state, reason=reasons))

    return partial(lifecycle.change, item_id=step.item.id, transition=note)
