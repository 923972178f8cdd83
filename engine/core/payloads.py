"""The events that the engine emits itself."""

from typing import Annotated, Literal

from stores.events import Payload
from stores.record import Json, Omitted, Record


class BlockStarted(Payload):
    """Progress: logged and watched, never routed."""

    EVENT = "block_started"
    REPEATS_PROJECT = False

    block: str
    status: str
    trigger_event_id: str
    trigger_event_type: str


class BlockCompleted(BlockStarted):
    EVENT = "block_completed"

    success: bool
    summary: str
    duration_ms: int


class WorkInterrupted(Payload):
    """An item's steps were dropped. Whatever sinks on this saves what there is of its work."""

    EVENT = "work_interrupted"

    cause: Literal["stopped", "failed"]
    block: str
    detail: str
    code: str | None = None


class GatheredChild(Record):
    project: str
    event_id: str
    event_type: str
    success: bool
    payload: Json


class MissingChild(Record):
    project: str
    block: str | None = None
    summary: str


class Gathered(Payload):
    """The base of every reduce event."""

    gather_id: str
    expected: int
    arrived: int
    children: tuple[GatheredChild, ...]
    context: Json
    missing: Annotated[tuple[MissingChild, ...], Omitted] = ()
