"""The names that a script may import, and whether each still gives what it gave.

Each is `python MODULE NAME MEMBER(PARAMETERS)`, where `=` marks a parameter with a default. Only
the import is checked, so a name may move as long as its released path forwards to it.
"""

import ast
import dataclasses
import enum
import importlib
import inspect
import pkgutil
import typing
from inspect import Parameter

from pydantic import BaseModel

import engine.control
import engine.core

_TAUGHT_BY_THE_DOCS = (
    "engine.formations.catalog:FORMATIONS",
    "engine.formations.formation:Formation",
    "engine.gateways.agents.agent:Agent",
    "engine.gateways.trackers.tracker:Tracker",
    "engine.work.admission:Ticket",
    "engine.work.admission:WorkRoot",
    "foundry_tui.cli:main",
    "stores.errors:FoundryError",
    "stores.errors:Refused",
    "stores.events:Payload",
    "stores.record:Record",
)


def python_names():
    found = pkgutil.walk_packages(engine.control.__path__, "engine.control.")
    public = [it.name for it in found if "._" not in it.name]
    paths = [*_TAUGHT_BY_THE_DOCS]
    for module in map(importlib.import_module, ["engine.core", "engine.control", *public]):
        paths += [f"{module.__name__}:{name}" for name in _exported(module)]
    things = {path.replace(":", " "): pkgutil.resolve_name(path) for path in paths}
    for path, thing in things.items():
        yield f"python {path}{_parameters(thing)}"
        for name in _members(thing):
            yield f"python {path} {name}{_parameters(getattr(thing, name, None))}"
    # A script reads the stored records that a control returns.
    controls = [it for path, it in things.items() if path.startswith("engine.control")]
    for record in {it for thing in controls for it in _records_in(_hints(thing))}:
        if record.__module__.startswith("stores.") and record not in things.values():
            path = f"{record.__module__} {record.__name__}"
            yield from (f"python {path} {name}" for name in _members(record) & _fields(record))


def is_kept(name):
    path, is_callable, parameters = name.partition("(")
    _, module, *owners, last = path.split()
    try:
        owner = pkgutil.resolve_name(f"{module}:{'.'.join(owners)}")
    except (ImportError, AttributeError):
        return False
    if not hasattr(owner, last):
        return not is_callable and last in _fields(owner)
    return not is_callable or _takes(getattr(owner, last), parameters.removesuffix(")"))


def _takes(function, parameters):
    """Whether the fullest call and the barest call that the release took would still bind."""
    words = [it for it in parameters.split(",") if it]
    star = next((n for n, word in enumerate(words) if word.startswith("*")), len(words))
    positional, keywords = words[:star], [it for it in words[star:] if not it.startswith("*")]
    signature = inspect.signature(function)
    if [it.removesuffix("=") for it in positional] != list(signature.parameters)[:star]:
        return False
    required = [[it for it in each if not it.endswith("=")] for each in (positional, keywords)]
    try:
        for by_place, by_name in ((positional, keywords), required):
            signature.bind(*by_place, **{it.removesuffix("="): None for it in by_name})
    except TypeError:
        return False
    return True


def _exported(module):
    names = set(vars(module).get("__all__", ()))
    for node in ast.parse(inspect.getsource(module)).body:
        match node:
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                names.add(name)
            case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)):
                names.add(name)
    return [
        name
        for name in names
        if not name.startswith("_") and not isinstance(getattr(module, name), typing.TypeVar)
    ]


def _parameters(thing):
    built_by_hand = inspect.isclass(thing) and not issubclass(thing, BaseModel | enum.Enum)
    has_own = built_by_hand and ("__init__" in vars(thing) or hasattr(thing, "_fields"))
    if not (callable(thing) and (inspect.isroutine(thing) or has_own)):
        return ""
    words = []
    for it in inspect.signature(thing).parameters.values():
        if it.kind is Parameter.KEYWORD_ONLY and not any(w.startswith("*") for w in words):
            words.append("*")
        stars = {Parameter.VAR_POSITIONAL: "*", Parameter.VAR_KEYWORD: "**"}.get(it.kind, "")
        words.append(stars + it.name + "=" * (it.default is not Parameter.empty))
    return f"({','.join(words)})"


def _members(thing):
    """Its own, since what it inherits is listed under the class that defines it."""
    if not inspect.isclass(thing):
        return set()
    names = {*vars(thing), *inspect.get_annotations(thing)}
    return {it for it in names if not it.startswith(("_", "model_"))}


def _fields(kind):
    bases = filter(_is_ours, getattr(kind, "__mro__", ()))
    return {name for base in bases for name in inspect.get_annotations(base)}


def _records_in(hints):
    for hint in hints:
        yield from _records_in(hint if isinstance(hint, list) else typing.get_args(hint))
        if _is_ours(hint) and _is_record(hint) and not hint.__name__.startswith("_"):
            yield hint


def _hints(thing):
    if _is_record(thing) and issubclass(thing, BaseModel):
        thing.model_rebuild()
        return [field.annotation for field in thing.model_fields.values()]
    if not (_is_record(thing) or inspect.isfunction(thing)):
        return []
    try:
        return list(typing.get_type_hints(thing).values())
    except NameError:  # It names a type that is imported only for the type checker.
        return list(inspect.get_annotations(thing).values())


def _is_record(thing):
    return inspect.isclass(thing) and (
        dataclasses.is_dataclass(thing) or issubclass(thing, BaseModel | tuple)
    )


def _is_ours(thing):
    return inspect.isclass(thing) and thing.__module__.startswith(("engine.", "stores."))
