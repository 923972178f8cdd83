"""The base of every stored record and event payload."""

from datetime import datetime
from typing import Annotated, Any, Self, TypeAlias

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, PlainSerializer, SerializationInfo

from stores import times

Json: TypeAlias = dict[str, Any]


def _write_time(moment: datetime, info: SerializationInfo[object]) -> str:
    return times.rfc3339(moment) if info.context == "output" else times.stored(moment)


Timestamp: TypeAlias = Annotated[AwareDatetime, PlainSerializer(_write_time, when_used="json")]

# Annotates a field that is left out of JSON when it is empty or false.
Omitted = Field(exclude_if=lambda value: not value)


class Record(BaseModel):
    """Immutable. A field that is None is absent from the JSON."""

    # Building validators on first use keeps commands that touch few records quick to start.
    model_config = ConfigDict(frozen=True, defer_build=True)

    def but(self, **changes: object) -> Self:
        return self.model_copy(update=changes)

    def to_json(self) -> Json:
        return self.model_dump(mode="json", exclude_none=True, by_alias=True)

    def to_output(self) -> Json:
        """As `--json` prints it, where times end in `+00:00` rather than `Z`."""
        return self.model_dump(mode="json", exclude_none=True, by_alias=True, context="output")

    def to_text(self) -> str:
        return self.model_dump_json(exclude_none=True, by_alias=True)
