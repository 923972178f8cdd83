"""Reading what an earlier step of the same item said."""

from typing import TypeVar

from engine.core import StepContext
from stores import events
from stores.events import Payload

P = TypeVar("P", bound=Payload)


async def recall(step: StepContext, kind: type[P]) -> P:
    """The latest of an event that the formation guarantees has happened."""
    found = await step.read(lambda tx: events.latest(tx, kind, step.item.root_event_id))
    assert found is not None, f"no {kind.EVENT} came before {step.event.event_type}"
    return found
