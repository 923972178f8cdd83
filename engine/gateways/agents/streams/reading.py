"""Reading output that may be huge, cut short, or from a newer CLI than this code knows."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Self, TypeAlias

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    field_validator,
)
from pydantic_core import PydanticUseDefault

from stores import limits
from stores.record import Json
from stores.text import storable

LINE_LIMIT = limits.LINE
_ESCAPED_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")

Count: TypeAlias = Annotated[int, Field(ge=0, le=10**12)]
Dollars: TypeAlias = Annotated[float, Field(ge=0, le=10**9)]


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
