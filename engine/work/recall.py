"""Reading what an earlier step said, of the same item or of another."""

from typing import TypeVar

from engine.core import StepContext
from engine.work.ledger import open_attempts
from stores import events
from stores.database import Tx
from stores.events import Payload
from stores.work import items
from stores.work.items import ItemFilter, Section, WorkItem

P = TypeVar("P", bound=Payload)


async def recall(step: StepContext, kind: type[P]) -> P:
    """The latest of an event that the formation guarantees has happened."""
    found = await step.read(lambda tx: events.latest(tx, kind, step.item.root_event_id))
    assert found is not None, f"no {kind.EVENT} came before {step.event.event_type}"
    return found


async def recall_cause(step: StepContext, kind: type[P]) -> P:
    """The event that led to this step's own."""
    cause = step.event.causation_id
    assert cause is not None, f"nothing caused {step.event.event_type}"
    return kind.model_validate((await step.read(lambda tx: events.get(tx, cause))).payload)


def unsettled_with(tx: Tx, kind: type[P], besides: WorkItem) -> list[tuple[WorkItem, P]]:
    """The project's other running or open items that said this, less any that it takes up."""
    only, own = ItemFilter(project=besides.project), {besides.id}
    own |= {attempt.id for attempt in open_attempts(tx, besides)}
    return [
        (item, said)
        for section in (Section.RUNNING, Section.OPEN)
        for item in items.in_section(tx, section, only)
        if item.id not in own and (said := events.latest(tx, kind, item.root_event_id))
    ]
