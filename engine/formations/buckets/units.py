"""Reading a folder of units however they were saved, and changing a status and nothing else."""

import re
import stat
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from fnmatch import fnmatchcase
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

from pydantic import BeforeValidator, ConfigDict, ValidationError

from engine.formations.buckets.payloads import UnitStatus
from stores.disk.files import write_atomically
from stores.errors import InvalidInput, SettingsError
from stores.formats import limits
from stores.record import Record
from stores.settings.document import AnyCase, NonBlank, field_fault
from stores.text import storable

if TYPE_CHECKING:
    from stores.formats.yaml import Yaml

_FRONT_MATTER = re.compile(
    r"\ufeff?\s*---[ \t]*(?:\r\n?|\n)(?P<keys>.*?)(?<=[\r\n])(?:---|\.\.\.)[ \t]*(?:\r\n?|\n|\Z)",
    re.DOTALL,
)
_LINE_END = re.compile(r"\r\n?|\n")
_STATUS_KEY = re.compile(r"""(?<![\w-])status["']?[ \t]*:""", re.IGNORECASE)
_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)
_CRITERIA = re.compile(
    r"[*_\s]*acceptance\s+criteria[*_\s]*(?::(?:[*_]+(?!\S))?\s*(?P<rest>.*))?", re.IGNORECASE
)
_UNQUOTED_TITLE = re.compile(r"""\s*title\s*:\s+([^\s"'|>&*!\[{].*)""", re.IGNORECASE)
_REMARK = re.compile(r"(?:^|\s)#(?:\s+(?=[^\s\d])|\s*$)")
_BELOW_ANY_HEADING = 7
_TYPO = 0.75


class _Heading(NamedTuple):
    level: int
    text: str
    start: int
    below: int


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
    named = _named_plainly(path, front)
    if title := _whole_title(front, text):
        named["title"] = title
    try:
        keys = Keys.model_validate(named)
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
    # Like the Markdown parser, it is too slow to import with every engine.
    from stores.formats import yaml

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
        _Heading(int(token.tag[1]), tokens[number + 1].content, *token.map)
        for number, token in enumerate(tokens)
        if token.type == "heading_open" and token.map
    ]
    labels = [
        _Heading(_BELOW_ANY_HEADING, lines[number], number, number + 1)
        for token in tokens
        if token.type == "paragraph_open" and token.level == 0 and token.map
        for number in range(*token.map)
    ]
    # The documented form first, since a unit's title could have the same words.
    for found in sorted([*headings, *labels], key=lambda it: (it.level != 2, it.level)):
        if named := _CRITERIA.fullmatch(found.text.strip()):
            ends = (
                it.start for it in headings if it.start > found.start and it.level <= found.level
            )
            return "\n".join([named["rest"] or "", *lines[found.below : next(ends, len(lines))]])
    return None


def _whole_title(front: "Yaml", text: str) -> str | None:
    """To YAML, the `#12` of `Fix #12 do X` begins a comment. Only `# words` is taken for one."""
    key = next((key for key in front.data or () if _plain(key) == "title"), None)
    line = _LINE_END.split(text)[front.line_of(key) - 1] if key else ""
    if (written := _UNQUOTED_TITLE.fullmatch(line)) is None:
        return None
    title = _REMARK.split(written[1], maxsplit=1)[0].strip()
    return title if re.search(r"(?:^|\s)#", title) else None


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


class UnitProblem(Record):
    file: str
    message: str
    is_fault: bool = True

    def __str__(self) -> str:
        return f"{self.file}: {self.message}"


@dataclass(frozen=True)
class UnitFolder:
    units: list[Unit]
    """Those that could be read, in id order."""
    remarks: list[UnitProblem]

    @property
    def faults(self) -> list[UnitProblem]:
        return [remark for remark in self.remarks if remark.is_fault]

    @property
    def warnings(self) -> list[UnitProblem]:
        return [remark for remark in self.remarks if not remark.is_fault]

    @property
    def wanted(self) -> list[Unit]:
        return [unit for unit in self.units if why_not_wanted(unit) is None]


def why_not_wanted(unit: Unit) -> str | None:
    if unit.keys.status != UnitStatus.OPEN:
        return f"its status is {unit.keys.status}"
    return "it is marked foundry_skip" if unit.keys.foundry_skip else None


def read_units(folder: Path, glob: str) -> UnitFolder:
    if not folder.is_dir():
        raise InvalidInput(f"{folder} is not a directory.")
    matching = (it for it in folder.iterdir() if fnmatchcase(it.name.lower(), glob.lower()))
    visible = (it for it in matching if not it.name.startswith(".") and not it.is_dir())
    paths = sorted(visible, key=lambda path: path.stem.casefold())
    if not paths:
        raise InvalidInput(f"No file in {folder} matches {glob}. --glob names another pattern.")
    places = {same_id(path.stem): place for place, path in enumerate(paths)}
    units, remarks = [], []
    for path in paths:
        try:
            units.append(read_unit(path))
        except UnitError as error:
            remarks += [UnitProblem(file=storable(path.name), message=it) for it in error.faults]
        else:
            remarks += [*_on_spelling(units[-1]), *_on_dependencies(units[-1], places)]
    return UnitFolder(units, [*remarks, *_on_order(paths)])


def _on_spelling(unit: Unit) -> Iterator[UnitProblem]:
    """Other statuses and other keys are the owner's business, unless they look like a slip."""
    file, status = unit.path.name, unit.keys.status
    if status not in tuple(UnitStatus):
        if meant := get_close_matches(status, UnitStatus, n=1, cutoff=_TYPO):
            yield UnitProblem(
                file=file, message=f"unknown status '{status}'; did you mean '{meant[0]}'?"
            )
        else:
            yield _warning(file, f"unknown status '{status}', so it is not taken")
    absent = Keys.model_fields.keys() - unit.keys.model_fields_set
    for key in unit.keys.model_extra or ():
        for nearest in get_close_matches(key, absent, n=1, cutoff=_TYPO):
            yield _warning(file, f"the key '{key}' is kept and not read; did you mean '{nearest}'?")


def _on_dependencies(unit: Unit, places: Mapping[str, int]) -> Iterator[UnitProblem]:
    file, own = unit.path.name, places[same_id(unit.id)]
    for name in unit.keys.depends_on:
        place = places.get(same_id(name))
        if place is None:
            yield UnitProblem(
                file=file, message=f"it depends on {name}, which is not in this bucket"
            )
        elif place == own:
            yield UnitProblem(file=file, message="it depends on itself")
        elif place > own:
            yield _warning(file, f"it depends on {name}, which sorts later and so runs after it")


def _on_order(paths: list[Path]) -> Iterator[UnitProblem]:
    def by_number(path: Path) -> str:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.stem.casefold())

    for first, second in pairwise(paths):
        name, other = storable(second.name), storable(first.name)
        if first.stem.casefold() == second.stem.casefold():
            yield UnitProblem(file=name, message=f"it has the same id as {other}")
        elif by_number(second) < by_number(first):
            yield _warning(name, f"ids sort as text, so it runs after {other}. Pad the numbers")


def _warning(file: str, message: str) -> UnitProblem:
    return UnitProblem(file=file, message=message, is_fault=False)
