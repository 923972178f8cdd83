"""Who watches an agent at work, as a project or a workflow's node sets it."""

from collections.abc import Callable
from functools import lru_cache
from typing import Annotated, TypeAlias

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    SerializerFunctionWrapHandler,
    StrictBool,
    model_serializer,
)
from pydantic_core import SchemaError, SchemaValidator, core_schema

from stores.record import Json, Record
from stores.settings.agents import Tier
from stores.settings.document import AnyCase, Count, NonBlank, Positive, Seconds, Trimmed

GIVING_UP = (
    r"\b(giv(e|ing) up|impossible|work ?around|cannot be (done|fixed))\b",
    r"\b(skip|disabl|delet|remov)\w* (the|this|that|these|those) (failing )?(test|check)s?\b",
    r"--no-verify",
)


@lru_cache(maxsize=256)
def finder(pattern: str) -> Callable[[str], bool]:
    """Rust's engine takes linear time, so no pattern and no output can stall Foundry's."""
    schema = core_schema.str_schema(pattern=f"(?im){pattern}", regex_engine="rust-regex")
    return SchemaValidator(schema).isinstance_python


def _compiles(pattern: str) -> str:
    try:
        finder(pattern)
    except SchemaError as error:
        cause = str(error).rpartition("error: ")[2].strip()
        raise ValueError(f"'{pattern}' is not a regular expression: {cause}") from None
    return pattern


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


Pattern: TypeAlias = Annotated[NonBlank, AfterValidator(_compiles)]


class Supervisor(Record):
    # A misspelt limit must not pass for one.
    model_config = ConfigDict(extra="forbid")

    enabled: StrictBool = True
    policy: Trimmed = ""
    """What it is to watch for, besides an agent that is stuck or strays."""
    provider: Annotated[Trimmed, AnyCase] = ""
    """If unset, that of the agent that it watches."""
    tier: Annotated[Tier, AnyCase] = Tier.FAST
    wake_on: Annotated[tuple[Pattern, ...], BeforeValidator(_listed)] = GIVING_UP
    after_pause: Seconds = 300
    cooldown: Seconds = 30
    max_looks: Positive = 5
    max_usd: Annotated[float, Field(gt=0, strict=True, allow_inf_nan=False)] = 0.5
    may_stop: StrictBool = True

    # A return type would take the place of the fields in this record's schema.
    @model_serializer(mode="wrap")
    def _as_written(self, usual: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]
        """So that saving the registry does not fix today's defaults in it."""
        written: Json = usual(self)
        return {key: value for key, value in written.items() if key in self.model_fields_set}


def _from_switch(value: object) -> object:
    return {"enabled": value} if isinstance(value, bool) else value


def _is_a_repeat(times: int) -> int:
    if times == 1:
        raise ValueError("should be 2 or more, or 0 for never")
    return times


Supervised: TypeAlias = Annotated[
    Supervisor | None,
    BeforeValidator(_from_switch, json_schema_input_type=Supervisor | bool | None),
]
"""`true` stands for the defaults."""
Repeats: TypeAlias = Annotated[Count, AfterValidator(_is_a_repeat)]
