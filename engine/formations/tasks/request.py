"""What a task was asked to do and what its author said, as its events keep them."""

from typing import TypeAlias

from engine.core import StepContext
from engine.formations.shared.payloads import ExecutionCompleted
from engine.formations.tasks.payloads import (
    BucketUnit,
    ChangeSubmitted,
    ExecutionRequested,
    LandingRequested,
    RevertRequested,
)
from stores import events
from stores.database import Tx
from stores.work_item import WorkItem

Request: TypeAlias = ExecutionRequested | LandingRequested | RevertRequested
REQUESTS = (ExecutionRequested, LandingRequested, RevertRequested)


def request_of(tx: Tx, item: WorkItem) -> Request | None:
    """None for an item that is not a task, and has not submitted its change as one."""
    root = events.get(tx, item.root_event_id)
    kind = next((kind for kind in REQUESTS if root.event_type == kind.EVENT), None)
    if kind is None:
        submitted = events.latest(tx, ChangeSubmitted, root.id)
        return submitted.request if submitted else None
    return kind.model_validate(root.payload)


def unit_of(tx: Tx, item: WorkItem) -> BucketUnit | None:
    request = request_of(tx, item)
    return request.unit if request else None


def aimed_as(tx: Tx, item: WorkItem, follow_up: Request) -> Request:
    """Landing or reverting a unit's work concerns its bucket's branch, not trunk."""
    request = request_of(tx, item)
    return follow_up.but(onto=request.onto, unit=request.unit) if request else follow_up


async def execution_request(step: StepContext) -> ExecutionRequested:
    request = await step.read(lambda tx: request_of(tx, step.item))
    assert isinstance(request, ExecutionRequested), "only this request starts the task workflow"
    return request


def authors_account(tx: Tx, item_id: str) -> str:
    """The executor's closing message."""
    executed = events.payloads_of(tx, ExecutionCompleted, item_id)
    return "".join(each.execution_output for each in executed)
