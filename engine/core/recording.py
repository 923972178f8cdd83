"""Writing a typed payload to the event table."""

from stores import events
from stores.database import Tx
from stores.events import Envelope, Event, Filing, Payload


def record(tx: Tx, payload: Payload, envelope: Envelope, filing: Filing | None = None) -> Event:
    """Only records. Giving the event to blocks is the router's job."""
    repeated = {"project": envelope.project} if payload.REPEATS_PROJECT else {}
    body = repeated | payload.to_json()
    return events.append(tx, payload.EVENT, body, envelope, filing or Filing())
