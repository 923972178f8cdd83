"""Giving a workflow's variables their values."""

from contextlib import suppress

from engine.formations.workflows.language.definition import Workflow
from engine.formations.workflows.language.faults import unknown
from stores.errors import InvalidInput
from stores.formats import limits
from stores.record import Json

_KINDS = (
    (bool, "true or false"),
    (int | float, "a number"),
    (list, 'a JSON list, such as ["a", "b"]'),
    (dict, "a JSON object"),
)


def bind(workflow: Workflow, given: Json) -> Json:
    for name in given.keys() - workflow.vars.keys():
        raise InvalidInput(f"{workflow.name}: {unknown('variable', name, workflow.vars)}")
    values = workflow.vars | {key: _like(workflow.vars[key], key, given[key]) for key in given}
    for name, value in values.items():
        if value is None and name not in given:
            raise InvalidInput(f"{workflow.name} needs a value for '{name}': --var {name}=...")
    return values


def _like(default: object, name: str, value: object) -> object:
    """Text stays text, unless the default is of another kind."""
    kind = _kind(default)
    if kind and isinstance(value, str):
        with suppress(ValueError, RecursionError):
            value = limits.load_json(value.lower() if isinstance(default, bool) else value)
    if kind and _kind(value) != kind:
        raise InvalidInput(f"The variable '{name}' should be {kind}.")
    return value


def _kind(value: object) -> str | None:
    return next((words for kind, words in _KINDS if isinstance(value, kind)), None)
