"""What happens to an item without changing its state."""

from stores.events import Payload


class ItemReworded(Payload):
    EVENT = "work_item_reworded"

    item_id: str
    was: str
    now: str
    by: str


class ItemMovedUp(Payload):
    EVENT = "work_item_moved_up"

    item_id: str
    by: str
