"""Who is asking."""

import os
import socket

from stores import items
from stores.errors import InvalidInput, Refused
from stores.source import Source, SourceKind
from stores.store import Store
from stores.text import storable


async def called_by_agent(store: Store) -> bool:
    """Always asks the database, so that a newer one stops a control before it writes a file."""
    item_id = storable(os.environ.get("FOUNDRY_WORK_ITEM", ""))
    return await store.db.read(lambda tx: items.find(tx, item_id)) is not None


async def require_owner(store: Store) -> None:
    if await called_by_agent(store):
        raise Refused("Foundry's own agents and gates may not use the owner's controls.")


def hostname() -> str:
    return socket.gethostname() or "unknown host"


def operator() -> Source:
    return Source(kind=SourceKind.OPERATOR, ref=hostname())


def operator_origin(note: str | None) -> str:
    return f"host {hostname()}: {storable(note)}" if note else f"host {hostname()}"


def required_text(text: str, what: str) -> str:
    if not text.strip():
        raise InvalidInput(f"{what} cannot be blank.")
    return storable(text).strip()
