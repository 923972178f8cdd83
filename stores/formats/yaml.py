"""Reading YAML that a person wrote: version 1.2, so `yes` is text, with the line of every value."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode
from ruamel.yaml.reader import ReaderError

from stores.errors import SettingsError
from stores.formats import limits

MOST_BYTES = limits.YAML
MOST_DEPTH = limits.YAML_DEPTH
MOST_VALUES = 20_000
MOST_EXPANDED = 8 * MOST_BYTES
"""Characters of text. Like values, they count each time an alias repeats them."""

Location: TypeAlias = tuple[str | int, ...]
"""The keys and indexes that lead to a value, as pydantic reports them."""

_TAG = "tag:yaml.org,2002:"
_TYPED = {_TAG + name for name in ("null", "bool", "int", "float")}
_TEXT = {_TAG + name for name in ("str", "timestamp", "value", "merge")}
_TOO_DEEP = limits.nested_beyond(MOST_DEPTH)
_TOO_LARGE = limits.larger_than(MOST_BYTES)
_HINTS = {
    "mapping values are not allowed here": ". Quote a value with ': ' in it, or check the indent."
}


class YamlError(SettingsError):
    def __init__(self, where: object, line: int, cause: str) -> None:
        super().__init__(f"{where}, line {line}: {cause}")
        self.line = line
        self.cause = cause


@dataclass(frozen=True)
class Yaml:
    data: Any
    """Dicts, lists, text, numbers, booleans and None. Keys and dates are text, as written."""
    lines: dict[Location, int]

    def line_of(self, *location: str | int) -> int:
        """Of the value or, if it is absent, of the nearest thing that would hold it."""
        while location not in self.lines:
            location = location[:-1]
        return self.lines[location]


def read_text(path: Path) -> str:
    """A YAML file's text, with plain line ends. Reads no further than the size limit."""
    try:
        content = limits.read(path, MOST_BYTES)
    except OSError as error:
        raise SettingsError(f"{path}: {error.strerror}") from None
    except limits.OverLimit:
        raise YamlError(path, 1, _TOO_LARGE) from None
    try:
        return content.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise YamlError(path, line, "not UTF-8. Save it as UTF-8.") from None


def load(text: str, where: object, first_line: int = 1) -> Yaml:
    """Raises YamlError naming `where`. `first_line` is where the text starts in that file."""
    if len(text) > MOST_BYTES:
        raise YamlError(where, first_line, _TOO_LARGE)
    return _Loader(where, first_line).load(text)


class _Loader:
    """Builds values from the node graph, where an alias is still one node and costs nothing."""

    def __init__(self, where: object, first_line: int) -> None:
        self._where = where
        self._first_line = first_line
        self._yaml = YAML(typ="safe", pure=True)
        self._yaml.max_depth = MOST_DEPTH + 1
        self._lines: dict[Location, int] = {(): first_line}
        self._values = self._characters = 0

    def load(self, text: str) -> Yaml:
        try:
            root = self._yaml.compose(text)
        except MarkedYAMLError as error:
            said = ", ".join(filter(None, (error.context, error.problem)))
            said += _HINTS.get(error.problem or "", "")
            cause = _TOO_DEEP if isinstance(error, MaxDepthExceededError) else said
            raise self._fault((error.problem_mark or error.context_mark).line, cause) from None
        except ReaderError as error:
            cause = f"character U+{error.character:04X} is not allowed. Save it as UTF-8 text."
            raise self._fault(text.count("\n", 0, error.position), cause) from None
        except (AssertionError, ValueError, OverflowError) as error:
            # How the library meets an unknown %YAML version or an escape beyond Unicode.
            raise self._fault(0, str(error)) from None
        return Yaml(None if root is None else self._value(root, (), 0), self._lines)

    def _value(self, node: Node, at: Location, depth: int) -> Any:
        self._values += 1
        if depth > MOST_DEPTH:
            raise self._fault(node.start_mark.line, _TOO_DEEP)
        if self._values > MOST_VALUES:
            cause = f"more than {MOST_VALUES:,} values, counting those that aliases repeat"
            raise self._fault(node.start_mark.line, cause)
        if isinstance(node, MappingNode):
            return self._mapping(node, at, depth + 1)
        if isinstance(node, SequenceNode):
            for index, entry in enumerate(node.value):
                self._lines[*at, index] = self._first_line + entry.start_mark.line
            return [self._value(it, (*at, index), depth + 1) for index, it in enumerate(node.value)]
        return self._scalar(node)

    def _mapping(self, node: MappingNode, at: Location, depth: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value in node.value:
            line = key.start_mark.line
            if not isinstance(key.value, str):
                raise self._fault(line, "a key must be text. Quote a value that starts with {.")
            if key.tag == _TAG + "merge":
                for source in value.value if isinstance(value, SequenceNode) else [value]:
                    if not isinstance(source, MappingNode):
                        raise self._fault(line, "only mappings can be merged with <<")
                    merged = self._value(source, at, depth) | merged
            elif key.value in own:
                raise self._fault(line, f"the key '{key.value}' is repeated")
            else:
                self._lines[*at, key.value] = self._first_line + line
                own[self._text(key)] = self._value(value, (*at, key.value), depth)
        return merged | own

    def _scalar(self, node: Node) -> Any:
        text = self._text(node)
        if node.tag in _TEXT:
            return text
        if node.tag not in _TYPED:
            cause = f"the tag {node.tag} is not supported. Quote a value that starts with !."
            raise self._fault(node.start_mark.line, cause)
        try:
            return self._yaml.constructor.construct_object(node)
        except (ValueError, LookupError):
            cause = f"'{text[:40]}' is not a valid {node.tag.removeprefix(_TAG)}"
            raise self._fault(node.start_mark.line, cause) from None

    def _text(self, node: Node) -> str:
        self._characters += len(node.value)
        if self._characters > MOST_EXPANDED:
            cause = f"its aliases expand to more than {MOST_EXPANDED // 1024} KiB"
            raise self._fault(node.start_mark.line, cause)
        # An escape may spell a character as JSON does, in two halves, or give only one of them.
        return str(node.value).encode("utf-16", "surrogatepass").decode("utf-16", "replace")

    def _fault(self, lines_before: int, cause: str) -> YamlError:
        return YamlError(self._where, self._first_line + lines_before, cause)
