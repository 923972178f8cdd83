"""Who is asking."""

import json
import os
import socket
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol

from stores.errors import InvalidInput, NotPermitted
from stores.formats import limits
from stores.record import Json
from stores.store import Store
from stores.text import storable
from stores.work import items
from stores.work.source import Source, SourceKind

NOT_FOR_AGENTS = "Foundry's own agents and gates may not use the owner's controls."


class Caller(Protocol):
    """This process, unless a server is acting for a client of its own."""

    @property
    def host(self) -> str: ...

    @property
    def traceparent(self) -> str: ...

    def origin(self, note: str | None) -> str:
        """For the record of a control."""

    async def work_items(self) -> Collection[str]:
        """Those that it runs for, whichever home they are in."""


class ThisProcess:
    @property
    def host(self) -> str:
        return hostname()

    @property
    def traceparent(self) -> str:
        return os.environ.get("TRACEPARENT", "")

    def origin(self, note: str | None) -> str:
        return f"host {self.host}: {note}" if note else f"host {self.host}"

    async def work_items(self) -> Collection[str]:
        return [os.environ.get("FOUNDRY_WORK_ITEM", "")]


_caller: ContextVar[Caller] = ContextVar("caller")


def caller() -> Caller:
    return _caller.get(ThisProcess())


@contextmanager
def asking_as(someone: Caller) -> Iterator[None]:
    """For this task alone."""
    before = _caller.set(someone)
    try:
        yield
    finally:
        _caller.reset(before)


async def called_by_agent(store: Store) -> bool:
    """Always asks the database, so that a newer one stops a control before it writes a file."""
    ids = [*map(storable, await caller().work_items())]
    return await store.db.read(lambda tx: any(items.find(tx, id_) for id_ in ids))


async def require_owner(store: Store) -> None:
    if await called_by_agent(store):
        raise NotPermitted(NOT_FOR_AGENTS)


def hostname() -> str:
    return socket.gethostname() or "unknown host"


def operator() -> Source:
    return Source(kind=SourceKind.OPERATOR, ref=caller().host)


def operator_origin(note: str | None) -> str:
    return caller().origin(note and given_text(note, "The origin"))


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
