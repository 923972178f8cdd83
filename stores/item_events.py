"""The event that each change of an item's state is announced by."""

from stores.work_item import State

SUBMITTED = "work_item_submitted"
ON_ENTERING = {
    State.QUEUED: "work_item_released",
    State.HELD: "work_item_held",
    State.RUNNING: "work_item_started",
    State.CANCELLED: "work_item_cancelled",
}
SETTLED = "work_item_settled"
LIFECYCLE_EVENTS = (SUBMITTED, *ON_ENTERING.values(), SETTLED)
