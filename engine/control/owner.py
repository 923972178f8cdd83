"""Who is asking."""

import json
import os
import socket

from stores.errors import InvalidInput, Refused
from stores.formats import limits
from stores.record import Json
from stores.store import Store
from stores.text import storable
from stores.work import items
from stores.work.source import Source, SourceKind

NOT_FOR_AGENTS = "Foundry's own agents and gates may not use the owner's controls."


async def called_by_agent(store: Store) -> bool:
    """Always asks the database, so that a newer one stops a control before it writes a file."""
    item_id = storable(os.environ.get("FOUNDRY_WORK_ITEM", ""))
    return await store.db.read(lambda tx: items.find(tx, item_id)) is not None


async def require_owner(store: Store) -> None:
    if await called_by_agent(store):
        raise Refused(NOT_FOR_AGENTS)


def hostname() -> str:
    return socket.gethostname() or "unknown host"


def operator() -> Source:
    return Source(kind=SourceKind.OPERATOR, ref=hostname())


def operator_origin(note: str | None) -> str:
    return f"host {hostname()}: {given_text(note, 'The origin')}" if note else f"host {hostname()}"


def given_text(text: str, what: str) -> str:
    """Every control takes a person's words through here."""
    if len(text[: limits.TEXT + 1].encode(errors="replace")) > limits.TEXT:
        raise InvalidInput(
            f"{what} is {limits.larger_than(limits.TEXT)}."
            " Put the bulk in a file in the repository, and name that."
        )
    return storable(text)


def required_text(text: str, what: str) -> str:
    if not (said := given_text(text, what).strip()):
        raise InvalidInput(f"{what} cannot be blank.")
    return said


def require_small(values: Json, what: str) -> None:
    given_text(json.dumps(values, ensure_ascii=False, default=str), what)
