"""Writing a typed payload to the event table."""

from typing import NamedTuple

from stores import events
from stores.database import Tx
from stores.events import Envelope, Event, Filing, Payload
from stores.record import Json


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
