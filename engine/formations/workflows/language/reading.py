"""From the text of one file to a workflow, going on past each fault so as to report them all."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from engine.formations.workflows.language import checks
from engine.formations.workflows.language.checks import (
    Flaw,
    WorkflowFault,
    reference_flaws,
    unknown,
)
from engine.formations.workflows.language.definition import (
    ENDS,
    NODE_TYPES,
    UNREAD,
    Edge,
    Heading,
    Node,
    Workflow,
)
from engine.formations.workflows.language.equipment import equipment_flaws
from engine.formations.workflows.language.on import On
from stores.formats import yaml
from stores.record import Json, Record
from stores.settings.document import field_fault
from stores.settings.supervisor import Supervisor
from stores.work.workflow_runs import WorkflowBudget

R = TypeVar("R", bound=Record)

MOST_NODES = 200
MOST_EDGES = 1000
_NODE_NAME = re.compile(r"[^\W\d][\w-]{0,63}")
_STAND_INS: Json = {
    **dict.fromkeys(["name", "start", "from", "to"], UNREAD),
    "nodes": {},
    "edges": [],
    "when": "true",
    "max": 1,
}
_PARTS: dict[str | int, type[Record]] = {"budget": WorkflowBudget, "supervisor": Supervisor}
_OPENS_A_BLOCK = re.compile(r"\|[-+\d]*\s*(#.*)?$")


@dataclass(frozen=True)
class ParsedWorkflow:
    path: Path
    text: str
    document: yaml.Yaml
    workflow: Workflow
    """As much of it as could be read."""
    flaws: tuple[Flaw, ...]

    def fault(self, flaw: Flaw) -> WorkflowFault:
        line = self.document.line_of(*flaw.at)
        if _OPENS_A_BLOCK.search("".join(self.text.split("\n")[line - 1 : line])):
            line += flaw.line_within
        return WorkflowFault(file=self.path, line=line, message=flaw.message)


@lru_cache(maxsize=64)
def read(path: Path, text: str) -> ParsedWorkflow:
    """Raises YamlError."""
    document = yaml.load(text, path)
    if not isinstance(document.data, dict):
        raise yaml.YamlError(path, 1, "a workflow is a mapping with name, start, nodes and edges")
    flaws: list[Flaw] = []
    heading = _with_stand_ins(Heading, document.data, (), flaws)
    if len(heading.nodes) > MOST_NODES or len(heading.edges) > MOST_EDGES:
        cause = f"more than {MOST_NODES} nodes or {MOST_EDGES} edges"
        raise yaml.YamlError(path, document.line_of("nodes"), cause)
    nodes = {name: _node(name, data, flaws) for name, data in heading.nodes.items()}
    triggers = dict(_triggers(heading.on, flaws))
    workflow = Workflow(
        **dict(heading)
        | {
            "nodes": {name: node for name, node in nodes.items() if node},
            "on": tuple(triggers.values()),
            "edges": [
                _with_stand_ins(Edge, data, ("edges", number), flaws)
                for number, data in enumerate(heading.edges)
            ],
        }
    )
    names = [name for name in nodes if name not in ENDS]
    if names or not flaws:
        flaws += [*checks.unknown_nodes(workflow, names), *checks.editing_flaws(workflow)]
        flaws += [*checks.path_flaws(workflow, names), *reference_flaws(workflow, names)]
        flaws += equipment_flaws(workflow, names)
    for at, on in triggers.items():
        flaws += checks.trigger_flaws(workflow, at, on)
    return ParsedWorkflow(path, text, document, workflow, tuple(flaws))


def _triggers(written: object, flaws: list[Flaw]) -> Iterator[tuple[yaml.Location, On]]:
    """A list, or one by itself. A bare word is an event."""
    entries: dict[yaml.Location, object] = {} if written is None else {("on",): written}
    if isinstance(written, list):
        entries = {("on", number): entry for number, entry in enumerate(written)}
    for at, entry in entries.items():
        try:
            yield at, On.model_validate({"event": entry} if isinstance(entry, str) else entry)
        except ValidationError as error:
            flaws += _flaws(On, error, at)


def _node(name: str, data: object, flaws: list[Flaw]) -> Node | None:
    at = ("nodes", name)
    if name in ENDS:
        flaws.append(Flaw(at, f"'{name}' is built in, and cannot name a node"))
        return None
    if not _NODE_NAME.fullmatch(name):
        flaws.append(Flaw(at, f"'{name}' cannot name a node: use letters, digits, _ and -"))
    if not isinstance(data, dict) or "type" not in data:
        flaws.append(Flaw(at, f"node '{name}' needs a type: {', '.join(NODE_TYPES)}"))
        return None
    model = NODE_TYPES.get(str(data["type"]).strip().lower())
    if model is None:
        flaws.append(Flaw((*at, "type"), unknown("node type", str(data["type"]), NODE_TYPES)))
        return None
    try:
        return model.model_validate(data)
    except ValidationError as error:
        flaws += _flaws(model, error, at)
        with suppress(ValidationError):
            return model.model_validate(_without_faults(data, error))
    return None


def _with_stand_ins(model: type[R], data: object, at: yaml.Location, flaws: list[Flaw]) -> R:
    """What is missing or at fault gets a stand-in, so that it causes no further faults."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        flaws += _flaws(model, error, at)
        sound = _without_faults(data, error) if isinstance(data, dict) else {}
        faulty = _keys_at_fault(error) or _keys(model)
    stand_ins = {key: _STAND_INS[key] for key in _keys(model) if key in _STAND_INS}
    return model.model_validate(sound | {key: stand_ins[key] for key in stand_ins if key in faulty})


def _keys_at_fault(error: ValidationError) -> set[str | int]:
    return {fault["loc"][0] for fault in error.errors() if fault["loc"]}


def _without_faults(data: Json, error: ValidationError) -> Json:
    faulty = _keys_at_fault(error)
    return {key: value for key, value in data.items() if key not in faulty}


def _keys(model: type[Record]) -> list[str]:
    return [field.alias or name for name, field in model.model_fields.items()]


def _flaws(model: type[Record], error: ValidationError, at: yaml.Location) -> Iterator[Flaw]:
    for fault in error.errors():
        inner = tuple(part for part in fault["loc"] if part != "[key]")
        if fault["type"] == "extra_forbidden":
            known = _keys(_PARTS.get(inner[0], model))
            yield Flaw((*at, *inner), unknown("key", str(inner[-1]), known))
        else:
            yield Flaw((*at, *inner), field_fault({**fault, "loc": (*at, *inner)}))
