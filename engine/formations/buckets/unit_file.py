"""One unit's file: reading it however it was saved, and changing its status and nothing else."""

import re
import stat
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from pydantic import BeforeValidator, ConfigDict, ValidationError

from stores import limits
from stores.errors import SettingsError
from stores.files import write_atomically
from stores.record import Record
from stores.settings.document import AnyCase, NonBlank, field_fault

if TYPE_CHECKING:
    from stores.yaml import Yaml

_FRONT_MATTER = re.compile(
    r"\ufeff?\s*---[ \t]*(?:\r\n?|\n)(?P<keys>.*?)(?<=[\r\n])(?:---|\.\.\.)[ \t]*(?:\r\n?|\n|\Z)",
    re.DOTALL,
)
_LINE_END = re.compile(r"\r\n?|\n")
_STATUS_KEY = re.compile(r"""(?<![\w-])status["']?[ \t]*:""", re.IGNORECASE)
_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)


class UnitError(SettingsError):
    def __init__(self, path: Path, *faults: str) -> None:
        super().__init__(f"{path.name}: {'; '.join(faults)}")
        self.faults = faults


def _as_list(value: object) -> object:
    if isinstance(value, str | int):
        return [name for name in str(value).split(",") if name.strip()]
    return value or ()


class Keys(Record):
    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)

    id: NonBlank
    title: NonBlank
    status: Annotated[NonBlank, AnyCase]
    updated: NonBlank
    """For people. Foundry neither interprets nor changes it."""
    depends_on: Annotated[tuple[NonBlank, ...], BeforeValidator(_as_list)] = ()
    foundry_skip: Annotated[bool | None, AnyCase] = None


@dataclass(frozen=True)
class Unit:
    path: Path
    keys: Keys
    body: str
    criteria: str

    @property
    def id(self) -> str:
        return self.path.stem


def read_unit(path: Path) -> Unit:
    """Raises UnitError with every fault that it can tell."""
    text = _text_of(path)
    front, end = _front_matter(path, text)
    body = _LINE_END.sub("\n", text[end:])
    criteria = _criteria_in(body)
    faults: list[str] = []
    try:
        keys = Keys.model_validate(_named_plainly(path, front))
    except ValidationError as error:
        faults += map(field_fault, error.errors())
    else:
        if not _is_named_for(keys.id, path):
            faults.append(f"its id is '{keys.id}', so the file must be named {keys.id}.md")
        _with_status(path, text, "in-progress")
    if criteria is None:
        faults.append("it has no '## Acceptance Criteria' section")
    elif not _COMMENT.sub("", criteria).strip(" \t\n-*+[]"):
        faults.append("its '## Acceptance Criteria' section is empty")
    if faults:
        raise UnitError(path, *faults)
    return Unit(path, keys, body.strip(), str(criteria).strip())


def write_status(path: Path, status: str) -> None:
    text = _text_of(path)
    if (changed := _with_status(path, text, status)) != text:
        write_atomically(path, changed.encode(), stat.S_IMODE(path.stat().st_mode))


def _text_of(path: Path) -> str:
    """With its byte order mark and line ends, so that encoding it gives the same bytes."""
    try:
        return limits.read(path, limits.UNIT).decode()
    except limits.OverLimit:
        raise UnitError(path, f"it is {limits.larger_than(limits.UNIT)}") from None
    except OSError as error:
        raise UnitError(path, str(error.strerror)) from None
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise UnitError(path, f"line {line} is not UTF-8. Save it as UTF-8") from None


def _front_matter(path: Path, text: str) -> tuple["Yaml", int]:
    """Also returns where the body begins."""
    from stores import yaml  # Like the Markdown parser, too slow to import with every engine.

    match = _FRONT_MATTER.match(text)
    if match is None:
        raise UnitError(path, "it must begin with YAML front matter, between two lines of ---")
    first_line = len(_LINE_END.findall(text, 0, match.start("keys"))) + 1
    try:
        return yaml.load(_LINE_END.sub("\n", match["keys"]), path, first_line), match.end()
    except yaml.YamlError as error:
        raise UnitError(path, f"line {error.line}: {error.cause}") from None


def _plain(key: str) -> str:
    return re.sub(r"[ -]", "_", key.strip().lower())


def _named_plainly(path: Path, front: "Yaml") -> dict[str, object]:
    if not isinstance(front.data, dict | None):
        raise UnitError(path, "its front matter must be lines of `key: value`")
    named: dict[str, object] = {}
    for key, value in (front.data or {}).items():
        if _plain(key) in named and _plain(key) in Keys.model_fields:
            raise UnitError(path, f"line {front.line_of(key)}: the key '{key}' is repeated")
        named[_plain(key)] = value
    return {key: value for key, value in named.items() if value is not None}


def _is_named_for(id_: str, path: Path) -> bool:
    return path.suffix.lower() == ".md" and same_id(id_) == same_id(path.stem)


def same_id(id_: str) -> str:
    """For comparing. YAML reads `007` as a number, and drops the zeros."""
    return id_.casefold().lstrip("0") if id_.isdigit() else id_.casefold()


def _criteria_in(body: str) -> str | None:
    """Parsed as Markdown, so that a heading inside a code block neither opens nor ends it."""
    from markdown_it import MarkdownIt

    tokens, lines = MarkdownIt().parse(body), body.split("\n")
    headings = [
        (token.tag, tokens[number + 1].content, token.map[0], token.map[1])
        for number, token in enumerate(tokens)
        if token.type == "heading_open" and token.tag in ("h1", "h2") and token.map
    ]
    ends = [start for _, _, start, _ in headings[1:]] + [len(lines)]
    for (tag, title, _, below), end in zip(headings, ends, strict=False):
        if tag == "h2" and title.casefold().strip("*_: ").split() == ["acceptance", "criteria"]:
            return "\n".join(lines[below:end])
    return None


def _with_status(path: Path, text: str, status: str) -> str:
    """The edit is read back, and is taken only if the status is all that it changed."""
    front, end = _front_matter(path, text)
    others = _named_plainly(path, front)
    old = str(others.pop("status", "")).strip()
    for key in _STATUS_KEY.finditer(text, 0, end):
        if old and (at := text.find(old, key.end(), end)) >= 0:
            edited = text[:at] + status + text[at + len(old) :]
            after = _named_plainly(path, _front_matter(path, edited)[0])
            if str(after.pop("status", "")).strip() == status and after == others:
                return edited
    raise UnitError(path, "its status cannot be changed by itself. Write it as `status: open`")
