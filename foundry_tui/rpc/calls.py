"""What a handler is given, and the table of them.

A handler takes a `Call` and the request, and returns the fields of its reply as JSON. Whatever the
reply's message has no field for is left out, so most records are passed on as they are.
"""

import json
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from engine.control import Store
from foundry_tui.rpc.pulse import Pulse
from stores.errors import FoundryError, InvalidInput, SettingsError
from stores.record import Json, Record
from stores.settings.document import parse_json

Request: TypeAlias = Any
"""A message of foundry.proto, whose class is made when the server starts."""
E = TypeVar("E", bound=StrEnum)


@dataclass(frozen=True)
class Call:
    store: Store
    pulse: Pulse


Handler: TypeAlias = Callable[[Call, Request], Awaitable[Json]]


@dataclass(frozen=True)
class Method:
    handle: Handler
    is_control: bool


class Methods(dict[str, Method]):
    """By the name of the call."""

    def read(self, name: str) -> Callable[[Handler], Handler]:
        return self._adding(name, is_control=False)

    def control(self, name: str) -> Callable[[Handler], Handler]:
        return self._adding(name, is_control=True)

    def _adding(self, name: str, is_control: bool) -> Callable[[Handler], Handler]:
        def add(handle: Handler) -> Handler:
            self[name] = Method(handle, is_control)
            return handle

        return add


class WorkFailed(FoundryError):
    """The call was in order, and what it set off went wrong."""


@contextmanager
def reported_as(kind: type[FoundryError], *caught: type[FoundryError]) -> Iterator[None]:
    """For a fault to which the protocol gives another status than its class would get."""
    try:
        yield
    except caught as error:
        raise kind(str(error)) from None


def parsed_definition(
    text: str, check: Callable[[Json], Any], written: type[Record], stored: type[Record]
) -> Any:
    """A client may send a whole new record: its state is not for the client to set."""
    state = stored.model_fields.keys() - written.model_fields.keys() - {"brief"}
    with reported_as(InvalidInput, SettingsError):
        fields = parse_json(text, "definition_json")
        if not isinstance(fields, dict):
            raise InvalidInput("definition_json must be a JSON object.")
        is_unset = {key: value in (None, []) for key, value in fields.items()}
        return check({key: it for key, it in fields.items() if not (key in state or is_unset[key])})


def one_of(kind: type[E], name: str, what: str) -> E:
    if name not in tuple(kind):
        raise InvalidInput(f"'{name}' is not {what}. Use one of: {', '.join(kind)}.")
    return kind(name)


def absolute_path(text: str, field: str) -> Path:
    """The engine's working directory is nothing to a client."""
    if not text.startswith("/") or "\0" in text:
        raise InvalidInput(f"{field} must be an absolute path on the engine's host.")
    return Path(text)


def as_text(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), sort_keys=True, ensure_ascii=False)
