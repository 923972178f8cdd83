"""Placing an event in its trace, and writing it to the event table."""

import re
import secrets
from typing import NamedTuple

from stores import events
from stores.database import Tx
from stores.events import Envelope, Event, Filing, Payload, Throttle
from stores.record import Json
from stores.work.source import Source

_TRACEPARENT = re.compile(
    r"[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-(?!0{16})([0-9a-f]{16})-[0-9a-f]{2}"
)


class Place(NamedTuple):
    """Where in a trace something is recorded."""

    envelope: Envelope
    filing: Filing | None = None


def record(tx: Tx, payload: Payload, envelope: Envelope, filing: Filing | None = None) -> Event:
    """Only records. Giving the event to blocks is the router's job."""
    return events.append(tx, payload.EVENT, _body(payload, envelope), envelope, filing or Filing())


def note(tx: Tx, payload: Payload, envelope: Envelope, filing: Filing | None = None) -> None:
    """As `record`, for the many events that nobody needs back."""
    events.insert(tx, payload.EVENT, _body(payload, envelope), envelope, filing or Filing())


def _body(payload: Payload, envelope: Envelope) -> Json:
    repeated: Json = {"project": envelope.project}
    if envelope.source:
        repeated |= envelope.source.payload_fields
    return (repeated if payload.REPEATS_PROJECT else {}) | payload.to_json()


def new_span_id() -> str:
    return secrets.token_hex(8)


def traceparent(trace_id: str, span_id: str) -> str:
    return f"00-{trace_id}-{span_id}-01"


def root_envelope(
    project: str,
    source: Source | None = None,
    throttle: Throttle = Throttle.FULL,
    parent: str = "",
) -> Envelope:
    """A new trace or, given a valid W3C `traceparent`, a new span in that one."""
    inherited = _TRACEPARENT.fullmatch(parent.strip())
    return Envelope(
        project=project,
        throttle=throttle,
        trace_id=inherited[1] if inherited else secrets.token_hex(16),
        span_id=new_span_id(),
        parent_span_id=inherited[2] if inherited else None,
        source=source,
    )


def consequence_of(trigger: Envelope, trigger_id: str, opened_by: str | None = None) -> Envelope:
    """A peer in the trigger's span or, if it opens one, a new span below the block's own."""
    return Envelope(
        project=trigger.project,
        throttle=trigger.throttle,
        trace_id=trigger.trace_id,
        span_id=new_span_id() if opened_by else trigger.span_id,
        parent_span_id=opened_by or trigger.parent_span_id,
        causation_id=trigger_id,
        gather_id=trigger.gather_id,
        source=trigger.source,
    )
