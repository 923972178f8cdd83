"""Reading JSON that a person wrote: forgiving of how it was saved, exact about mistakes."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Self, TypeAlias, TypeVar

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictInt,
    StringConstraints,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails

from stores import times
from stores.errors import InvalidInput, SettingsError
from stores.formats import limits
from stores.record import Json, Record

M = TypeVar("M", bound=Record)
_NOT_JSON = {
    ("//", "/*", "#"): "a comment; JSON allows none",
    ("```",): "a Markdown fence; keep only what is inside it",
    ("'", "“", "”"): 'JSON needs straight double quotes (")',
}
CAPS_NOTHING = "would cap nothing"
NAMES_MONEY = r"usd|dollar|cost|spend|budget|(?<![a-z])caps?(?![a-z])|(?-i:Caps?(?![a-z]))"
_AMOUNT = re.compile(r"\s*(\W|usd)?\s*[\d.,]+\s*(\W|usd|dollars?)?\s*", re.IGNORECASE)


def _fold_case(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def unless_blank(value: object) -> object:
    return value.strip() or None if isinstance(value, str) else value


def _absolute(path: Path) -> Path:
    expanded = Path(os.path.expanduser(str(path).strip()))
    if not expanded.is_absolute():
        raise ValueError(f"'{path}' must be an absolute path, or start with ~")
    return expanded


def _less_than_the_home(path: Path) -> Path:
    if "\0" in str(path):
        raise ValueError("must not contain a NUL character")
    if Path.home().resolve().is_relative_to(os.path.realpath(path)):
        raise ValueError(f"'{path}' would open your whole home. Name what is needed inside it")
    return Path(os.path.normpath(path))


def _in_seconds(value: object) -> object:
    try:
        return int(times.parse_duration(value).total_seconds()) if isinstance(value, str) else value
    except InvalidInput as error:
        raise ValueError(str(error)) from None


def _variable_name(name: str) -> str:
    if not (name.isidentifier() and name.isascii()):
        raise ValueError("must be the name of a variable alone, without its value")
    return name


def runnable(command: tuple[str, ...]) -> tuple[str, ...]:
    if not command or not command[0].strip():
        raise ValueError("must start with the program to run")
    if any("\0" in word for word in command):
        raise ValueError("must not contain a NUL character")
    # A relative path would be looked up in the worktree, where the agent could replace it.
    if os.sep in command[0] and not os.path.isabs(os.path.expanduser(command[0])):
        raise ValueError(f"'{command[0]}' must be a name on PATH, an absolute path or start with ~")
    return command


# Annotates a value from a closed set, so that "Python " reads as "python".
AnyCase = BeforeValidator(_fold_case)
Trimmed: TypeAlias = Annotated[str, StringConstraints(strip_whitespace=True)]
Remark: TypeAlias = Annotated[Trimmed, BeforeValidator(lambda it: "" if it is None else it)]
NonBlank: TypeAlias = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Positive: TypeAlias = Annotated[StrictInt, Field(gt=0)]
Count: TypeAlias = Annotated[StrictInt, Field(ge=0)]
Seconds: TypeAlias = Annotated[Positive, BeforeValidator(_in_seconds, Positive | str)]
Dollars: TypeAlias = Annotated[float, Field(ge=0, strict=True, allow_inf_nan=False)]
AbsolutePath: TypeAlias = Annotated[Path, AfterValidator(_absolute)]
AllowedPath: TypeAlias = Annotated[AbsolutePath, AfterValidator(_less_than_the_home)]
VariableName: TypeAlias = Annotated[Trimmed, AfterValidator(_variable_name)]


class Document(Record):
    """An object in a settings file. Unknown keys are kept, unless they look like a typo."""

    model_config = ConfigDict(extra="allow")

    def unknown_keys(self) -> list[str]:
        """At any depth, each with its place, as in `members[0].colour`."""
        within = [key for name, value in self for key in _unknown_keys_in(value, name)]
        return sorted([*(self.model_extra or ()), *within])

    @model_validator(mode="before")
    @classmethod
    def _recognise_keys(cls, data: object) -> object:
        if not isinstance(data, dict):
            return data
        known = [field.alias or name for name, field in cls.model_fields.items()]
        keys = [folded if (folded := key.strip().lower()) in known else key for key in data]
        recognised = _without_repeats(list(zip(keys, data.values(), strict=True)))
        absent = [name for name in known if name not in recognised]
        for key in sorted(recognised.keys() - known):
            for meant in get_close_matches(key.lower(), absent, n=1, cutoff=0.75):
                raise ValueError(f"unknown key '{key}'; did you mean '{meant}'?")
        return recognised


def require_no_stray_cap(document: Document, meant: str, names: str = NAMES_MONEY) -> None:
    """An unknown key is otherwise ignored, and whoever wrote this one believes there is a cap."""
    for key in _keys_of_amounts(document.model_extra or {}):
        if re.search(names, key, re.IGNORECASE):
            raise ValueError(f"unknown key '{key}' {CAPS_NOTHING}; use {meant}")


class WithoutCaps(Document):
    """Where someone might put a cap, and none is read. Other amounts may be mere notes."""

    @model_validator(mode="after")
    def _no_stray_cap(self) -> Self:
        require_no_stray_cap(self, "the caps in pacing.json", "max.?usd")
        return self


def _keys_of_amounts(written: Json) -> Iterator[str]:
    for key, value in written.items():
        if isinstance(value, dict):
            yield from (f"{key}.{inner}" for inner in _keys_of_amounts(value))
        elif _AMOUNT.fullmatch(str(value)):
            yield key


def refuse_stray_caps(where: object, meant: str, *parts: Document) -> None:
    """For a definition as it is given. One that is already stored must still open."""
    try:
        for part in parts:
            require_no_stray_cap(part, meant)
    except ValueError as error:
        raise SettingsError(f"{where}: {error}") from None


def require_unique(kind: str, names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"more than one {kind} is named '{name}'")


def parse(model: type[M], content: bytes | str, where: object) -> M:
    """Raises SettingsError naming `where`, and the line or the field."""
    return validate(model, parse_json(content, where), where)


def parse_json(content: bytes | str, where: object, limit: int = limits.DOCUMENT) -> Any:
    limits.require_within(len(content), limit, where)
    try:
        return limits.load_json(content, _without_repeats)
    except json.JSONDecodeError as error:
        raise SettingsError(f"{where}, {_syntax_fault(error)}") from None
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise SettingsError(f"{where}, line {line}: not UTF-8. Save it as UTF-8.") from None
    except ValueError as error:
        raise SettingsError(f"{where}: {error}") from None


def _unknown_keys_in(value: object, place: str) -> list[str]:
    match value:
        case Document():
            return [f"{place}.{key}" for key in value.unknown_keys()]
        case dict():
            parts = {f"{place}.{name}": part for name, part in value.items()}
        case tuple():
            parts = {f"{place}[{number}]": part for number, part in enumerate(value)}
        case _:
            return []
    return [key for where, part in parts.items() for key in _unknown_keys_in(part, where)]


def validate(model: type[M], data: object, where: object) -> M:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        fault = field_fault(error.errors()[0], not model.model_config.get("hide_input_in_errors"))
        raise SettingsError(f"{where}: {fault}") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> Json:
    require_unique("key", (key for key, _ in pairs))
    return dict(pairs)


def _syntax_fault(error: json.JSONDecodeError) -> str:
    # Python 3.13 points at a trailing comma, and earlier ones just past it.
    place = error.pos + error.msg.startswith("Illegal trailing comma")
    before, after = error.doc[:place].rstrip(), error.doc[place:].lstrip()
    if not error.doc.strip():
        return "line 1: the file is empty"
    if before.endswith(",") and after.startswith(("}", "]")):
        line = before.count("\n") + 1
        return f"line {line}: trailing comma; JSON allows none"
    for openings, cause in _NOT_JSON.items():
        if after.startswith(openings):
            return f"line {error.lineno}: {cause}"
    return f"line {error.lineno}: {error.msg} (column {error.colno})"


def field_fault(fault: ErrorDetails, quoting: bool = True) -> str:
    steps = (f"[{part}]" if isinstance(part, int) else f".{part}" for part in fault["loc"])
    field = "".join(steps).removeprefix(".")
    if fault["type"] == "missing":
        return f"{field} is missing"
    if fault["type"] in ("string_too_short", "too_short") and fault["ctx"]["min_length"] == 1:
        cause = "must not be empty"
    elif fault["type"] == "value_error":
        cause = fault["msg"].removeprefix("Value error, ")
    else:
        expected = {
            "model_type": "should be an object",
            "tuple_type": "should be a list",
            "path_type": "should be a path",
        }.get(fault["type"], fault["msg"].removeprefix("Input "))
        given = json.dumps(fault["input"], default=str)[:60]
        cause = f"{expected}, not {given}" if quoting else expected
    return f"{field}: {cause}" if field else cause
