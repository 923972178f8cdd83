"""Taking a delivery that may start a workflow. The listener has checked its signature."""

import hashlib
import json
from http import HTTPStatus

from engine.core.recording import record, root_envelope
from engine.formations.triggers.firing import entries_of
from engine.formations.triggers.payloads import WebhookReceived
from stores.database import Tx
from stores.formats import limits
from stores.hosting import triggers
from stores.store import Store
from stores.work.items import SYSTEM


async def receive(store: Store, hook: str, body: bytes) -> tuple[HTTPStatus, str]:
    """Only the body is signed, so only the body can tell a new delivery from a repeat."""
    try:
        said = limits.load_json(body)
        json.dumps(said, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        return HTTPStatus.BAD_REQUEST, "it is not JSON"

    def take(tx: Tx) -> tuple[HTTPStatus, str]:
        hearing = triggers.hearing(tx, WebhookReceived.EVENT)
        if not any(on.webhook == hook for it in hearing for on in entries_of(tx, it)):
            return HTTPStatus.NOT_FOUND, f"no trigger that is on has the webhook {hook}"
        if not triggers.learn(tx, f"delivered {hashlib.sha256(body).hexdigest()}"):
            return HTTPStatus.OK, f"ignored a repeated delivery to {hook}"
        event = record(tx, WebhookReceived(hook=hook, body=said), root_envelope(SYSTEM))
        return HTTPStatus.ACCEPTED, f"took a delivery to {hook} as {event.id}"

    return await store.db.transaction(take)
