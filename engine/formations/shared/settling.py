"""Saying how an item ends before its last step has run."""

from functools import partial

from engine.core import Change, StepContext
from engine.work import lifecycle
from stores.work_item import Settlement, State, WorkItem


def will_settle(step: StepContext, state: State, reason: str) -> Change:
    """Adds to what was said before. Anything that needs the owner outweighs a landing."""

    def note(item: WorkItem) -> WorkItem:
        said = [Settlement(state=state, reason=reason)]
        if item.settles_as:
            said = sorted([item.settles_as, *said], key=lambda it: it.state is State.LANDED)
        reasons = "; ".join(dict.fromkeys(each.reason for each in said))
        return item.but(settles_as=Settlement(state=said[0].state, reason=reasons))

    return partial(lifecycle.change, item_id=step.item.id, transition=note)
