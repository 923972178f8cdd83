"""Jinja, sandboxed, where a name that is not defined is an error. What it gives is plain JSON."""

import json
import re
from collections.abc import Iterable, Iterator, Sized
from contextlib import contextmanager
from typing import Any

from jinja2 import StrictUndefined, Undefined, meta, nodes
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from stores.errors import FoundryError
from stores.record import Json
from stores.text import one_line, storable

MOST_CHARACTERS = 1_000_000
_MOST_BITS = 4096
_TOO_LONG = f"the result is longer than {MOST_CHARACTERS:,} characters"
_ONE_EXPRESSION = re.compile(r"\s*\{\{((?:(?!\}\}).)*)\}\}\s*", re.DOTALL)


class TemplateFault(FoundryError):
    pass


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"*", "**"})

    def getattr(self, obj: Any, attribute: str) -> Any:
        """Keys come before methods, or a node could not be called `items` or `values`."""
        if isinstance(obj, dict) and attribute in obj:
            return obj[attribute]
        return super().getattr(obj, attribute)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        """One of these with a stray zero would stall the engine."""
        for repeated, times in ((left, right), (right, left)):
            repeats = isinstance(repeated, Sized) and isinstance(times, int)
            if repeats and len(repeated) * times > MOST_CHARACTERS:
                raise OverflowError(_TOO_LONG)
        whole = isinstance(left, int) and isinstance(right, int)
        if operator == "**" and whole and left.bit_length() * right > _MOST_BITS:
            raise OverflowError("the number is too large")
        return super().call_binop(context, operator, left, right)


def _listed(value: object) -> list[object]:
    """A filter may give a generator. Iterating over what is undefined raises."""
    if not isinstance(value, Iterable):
        raise TypeError(f"a {type(value).__name__} is not a value")
    return list(value)


def as_text(value: object) -> str:
    if isinstance(value, str | Undefined):
        return str(value)
    return "" if value is None else json.dumps(value, default=_listed, ensure_ascii=False)


_JINJA = _Sandbox(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True, finalize=as_text)


def render(template: str, scope: Json) -> str:
    pieces, length = [], 0
    with _blaming(template):
        for piece in _JINJA.from_string(template).generate(scope):
            pieces.append(piece)
            if (length := length + len(piece)) > MOST_CHARACTERS:
                raise OverflowError(_TOO_LONG)
    return storable("".join(pieces))


def evaluate(expression: str, scope: Json) -> Any:
    with _blaming(expression):
        value = _JINJA.compile_expression(_bare(expression), undefined_to_none=False)(scope)
        text = json.dumps(value, default=_listed, allow_nan=False, ensure_ascii=False)
        if len(text) > MOST_CHARACTERS:
            raise OverflowError(_TOO_LONG)
    return json.loads(storable(text))


def fill(value: Any, scope: Json) -> Any:
    """Render all the text in a structure. Text that is one `{{ expression }}` keeps its type."""
    if isinstance(value, dict):
        return {key: fill(part, scope) for key, part in value.items()}
    if isinstance(value, list):
        return [fill(part, scope) for part in value]
    if not isinstance(value, str):
        return value
    return evaluate(value, scope) if _ONE_EXPRESSION.fullmatch(value) else render(value, scope)


def references(text: str, is_expression: bool) -> list[tuple[int, tuple[str, ...]]]:
    """Each dotted name that it takes from outside, with its line. Raises TemplateSyntaxError."""
    if is_expression:
        _JINJA.compile_expression(_bare(text))
    tree = _JINJA.parse(f"{{{{ {_bare(text)} }}}}" if is_expression else text)
    outside = meta.find_undeclared_variables(tree)
    return [(line, path) for line, path in _paths(tree) if path[0] in outside]


def _paths(node: nodes.Node) -> Iterator[tuple[int, tuple[str, ...]]]:
    # In `vars.items()` the last name is a method's.
    is_method = isinstance(node, nodes.Call) and isinstance(node.node, nodes.Getattr)
    for child in node.iter_child_nodes():
        if is_method and isinstance(child, nodes.Getattr) and child is getattr(node, "node", None):
            child = child.node
        if path := _path(child):
            yield child.lineno, path
        else:
            yield from _paths(child)


def _path(node: nodes.Node) -> tuple[str, ...]:
    match node:
        case nodes.Name(name=name):
            return (name,)
        case (
            nodes.Getattr(node=owner, attr=key)
            | nodes.Getitem(node=owner, arg=nodes.Const(value=str(key)))
        ):
            return (*path, key) if (path := _path(owner)) else ()
    return ()


def _bare(expression: str) -> str:
    """People put braces round a condition out of habit."""
    braced = _ONE_EXPRESSION.fullmatch(expression)
    return braced[1] if braced else expression


@contextmanager
def _blaming(text: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # An expression can raise whatever Python can.
        cause = str(error).replace("'dict object' has no attribute", "nothing is defined as")
        raise TemplateFault(f"{cause}, in `{one_line(text, 80)}`") from None
