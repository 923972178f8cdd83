"""What the readers of every stream share.

Output may be huge, cut short, or from a newer CLI than this code knows.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Protocol, Self, TypeAlias, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    field_validator,
)
from pydantic_core import PydanticUseDefault

from engine.gateways.agents.request import AgentFailure, AgentResult, FailureKind, SessionFiles
from engine.gateways.agents.transcript import ToolCall, TranscriptEvent
from stores.disk.files import last_text
from stores.formats import limits
from stores.record import Json
from stores.text import keep_end, one_line, storable
from stores.work.sessions import Usage

N = TypeVar("N", int, float)

MAX_REFUSALS = 20
_MAIN_ARGUMENTS = ("command", "pattern", "file_path", "filePath", "path", "url", "query")
_BY_STATUS = {
    401: FailureKind.AUTH,
    402: FailureKind.BILLING,
    403: FailureKind.AUTH,
    404: FailureKind.UNKNOWN_MODEL,
    408: FailureKind.SERVER,
    429: FailureKind.RATE_LIMIT,
}
LINE_LIMIT = limits.LINE
_ESCAPED_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")

Count: TypeAlias = Annotated[int, Field(ge=0, le=10**12)]
Dollars: TypeAlias = Annotated[float, Field(ge=0, le=10**9)]
# It becomes an argument and part of a path. codex starts afresh, silently, on anything but a UUID.
Uuid: TypeAlias = Annotated[str, Field(pattern=r"^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$")]


class Stream(Protocol):
    """One output format. Each is a module of this package."""

    def parse_line(self, line: bytes) -> list[TranscriptEvent]: ...

    def read_result(self, files: SessionFiles, exit_code: int | None) -> AgentResult: ...


@dataclass(frozen=True)
class Channel:
    """How a program takes messages while it runs. Its prompt is the first of them."""

    message: Callable[[str, str], Json]
    """The line of stdin for an id, which is a UUID, and a text."""
    interrupt: Callable[[str], Json]
    """The line that goes before an urgent message, given that message's id."""
    receipt: Json
    """Part of the line that it prints, with the id in it, when it takes a message up."""

    def encode(self, id_: str, text: str, *, urgent: bool = False) -> bytes:
        lines = [*([self.interrupt(id_)] if urgent else []), self.message(id_, storable(text))]
        return "".join(f"{json.dumps(line)}\n" for line in lines).encode()


def tool_call(
    call_id: str, name: str, arguments: Mapping[str, object], title: str = ""
) -> ToolCall:
    telling = (arguments.get(key) for key in _MAIN_ARGUMENTS)
    summary = next((value for value in telling if isinstance(value, str)), None)
    whole = json.dumps(arguments, indent=2, ensure_ascii=False)
    if summary is not None and len(arguments) == 1:
        whole = summary
    elif title and not arguments:
        whole = title
    return ToolCall(call_id, name, one_line((summary or title or whole)[:2000], 200), whole)


def kind_of_status(status: int | None) -> FailureKind:
    """What an HTTP status from a model's API means. A bad request is the run's own fault."""
    if status is not None and status >= 500:
        return FailureKind.SERVER
    return _BY_STATUS.get(status or 0, FailureKind.FAULT)


def unfinished(files: SessionFiles, exit_code: int | None, *, began: bool) -> AgentFailure:
    """For a program that gave no account of its ending. One that began work was cut off."""
    said = keep_end(last_text(files.stderr, 4000).strip(), 400)
    how = "was ended" if exit_code is None else f"exited with code {exit_code}"
    message = f"The agent {how} before it finished" + (f": {said}" if said else ".")
    cut_off = began or exit_code is None or exit_code < 0
    return AgentFailure(FailureKind.INTERRUPTED if cut_off else FailureKind.FAULT, message)


def added(total: Usage | None, more: Usage) -> Usage:
    if total is None:
        return more
    return Usage(
        input_tokens=_plus(total.input_tokens, more.input_tokens),
        cache_read_tokens=_plus(total.cache_read_tokens, more.cache_read_tokens),
        cache_write_tokens=_plus(total.cache_write_tokens, more.cache_write_tokens),
        cache_write_1h_tokens=_plus(total.cache_write_1h_tokens, more.cache_write_1h_tokens),
        output_tokens=_plus(total.output_tokens, more.output_tokens),
        cost_usd=_plus(total.cost_usd, more.cost_usd),
        model=total.model or more.model,
    )


def _plus(one: N | None, other: N | None) -> N | None:
    return other if one is None else one + (other or 0)


class Lenient(BaseModel):
    """Part of a line of output. A field that is not of the expected type counts as absent."""

    model_config = ConfigDict(frozen=True, defer_build=True, allow_inf_nan=False)

    @field_validator("*", mode="wrap")
    @classmethod
    def _or_default(cls, value: object, validate: ValidatorFunctionWrapHandler) -> object:
        try:
            return validate(value)
        except ValidationError:
            raise PydanticUseDefault from None

    @classmethod
    def parse(cls, line: bytes) -> Self:
        return cls.model_validate(json_object(line.decode(errors="replace")) or {})


def json_object(text: str) -> Json | None:
    """The object that the whole text spells, with every string in it storable."""
    try:
        value = limits.load_json(text)
        if _ESCAPED_SURROGATE.search(text):
            value = json.loads(storable(json.dumps(value, ensure_ascii=False)))
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def lines_of(path: Path) -> Iterator[bytes]:
    """The lines that are not blank. One too long to hold is cut, and so will not parse."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        yield from (line for line in limits.lines(file, LINE_LIMIT) if not line.isspace())


def from_epoch(seconds: float | None) -> datetime | None:
    try:
        return None if seconds is None else datetime.fromtimestamp(seconds, UTC)
    except (ValueError, OverflowError, OSError):
        return None
