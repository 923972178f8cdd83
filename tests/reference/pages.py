"""Writes docs/reference/ from the code: `make reference`."""

import ast
import inspect
import json
import re
import textwrap
from collections import defaultdict
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import get_args

import click
from pydantic import BaseModel
from textual.dom import DOMNode

from engine.formations.catalog import FORMATIONS
from engine.formations.workflows.language.file_schema import file_schema
from foundry_tui.cli.root import foundry
from foundry_tui.keys import name_of
from stores.events import Payload
from stores.home import Home
from stores.settings.exemptions import ALLOWLIST_FILE, HOLDS_FILE, Allowlist, DependencyHold
from stores.settings.gates import GATES_FILE, Gates
from stores.store import Store
from tests.support.catalogue import defined_in

FOLDER = Path(__file__).parents[2] / "docs/reference"
_NOTICE = "Written by `make reference`. Edit the code, not this page."


def commands():
    def sections(command, context):
        own = [record for it in command.params if (record := _option(it, context))]
        usage = [it for it in command.collect_usage_pieces(context) if it != "[OPTIONS]"]
        about = textwrap.dedent(inspect.cleandoc(command.help or "")).split("\n\n")
        yield f"## {context.command_path}"
        if usage:
            yield f"`{' '.join([context.command_path, *usage])}`"
        yield from (f"```\n{it[2:]}\n```" if it.startswith("\b") else it for it in about)
        if own:
            yield _table(["Flag", "Meaning"], own)
        for name in command.list_commands(context) if isinstance(command, click.Group) else ():
            if not (below := command.get_command(context, name)).hidden:
                yield from sections(below, click.Context(below, context, name))

    return _page("Commands", sections(foundry, click.Context(foundry, info_name="foundry")))


def keys():
    def sections():
        yield "`?` shows those that work on the screen in view."
        for kind in defined_in("foundry_tui", DOMNode):
            bindings = [it for it in vars(kind).get("BINDINGS", ()) if it.description]
            if bindings:
                yield "## " + re.sub(r"\B([A-Z])", r" \1", kind.__name__).capitalize()
                yield _table(["Key", "Does", ""], [_binding(it) for it in bindings])

    return _page("Keys", sections())


def settings():
    in_home = {file.path.name: file.model for file in Store(Home(Path("/"))).settings}
    in_repository = {GATES_FILE: Gates, ALLOWLIST_FILE: Allowlist}
    files = {name: _fields(model) for name, model in (in_home | in_repository).items()}
    files[HOLDS_FILE] = _fields(DependencyHold, "holds[].")

    def sections():
        yield "[Settings](../settings.md) says where each is explained, and lists the variables."
        for name, rows in files.items():
            yield f"## {name}"
            yield _table(["Key", "Default", "Note"], rows)

    return _page("Settings files", sections())


def events():
    kinds, sinks = defaultdict(list), defaultdict(dict)
    for kind in (*defined_in("engine", Payload), *defined_in("stores", Payload)):
        if "EVENT" in vars(kind):
            kinds[kind.EVENT].append(kind)
    for block in (block for formation in FORMATIONS for block in formation.blocks):
        for kind in block.sinks_on:
            sinks[kind.EVENT][block.name] = None

    def payload_keys(event):
        written = (it.model_json_schema(mode="serialization") for it in kinds[event])
        keys = dict.fromkeys(key for schema in written for key in schema.get("properties", ()))
        return ", ".join(f"`{key}`" for key in keys)

    rows = [[f"`{it}`", payload_keys(it), ", ".join(sinks[it])] for it in sorted(kinds)]
    about = (
        "Most payloads also repeat `project`, and a key that is unset is absent. The events that"
        " only announce a change of state are in [Scripting](../scripting.md#events-and-traces)."
    )
    return _page("Events", [about, _table(["Event", "Payload", "Given to"], rows)])


PAGES = {FOLDER / f"{page.__name__}.md": page for page in (commands, keys, settings, events)}
PAGES[FOLDER / "workflow.schema.json"] = lambda: json.dumps(file_schema(), indent=2) + "\n"


def _option(parameter, context):
    record = isinstance(parameter, click.Option) and parameter.get_help_record(context)
    return record and [f"`{record[0]}`", record[1]]


def _binding(binding):
    each = (name_of(binding.with_key(key, binding.key_display)) for key in binding.key.split(","))
    return [" ".join(f"`{it}`" for it in dict.fromkeys(each)), binding.description, binding.tooltip]


def _fields(model, prefix=""):
    model.model_rebuild()
    for name, field in model.model_fields.items():
        key, note = prefix + (field.alias or name), _notes(model).get(name, "")
        inner = _model_in(field.annotation)
        if inner and inner is not model:
            container = str(field.annotation).partition("[")[0]
            yield from _fields(inner, key + {"tuple": "[].", "dict": ".*."}.get(container, "."))
        elif field.is_required():
            yield [f"`{key}`", "required", note]
        else:
            default = field.get_default(call_default_factory=True)
            yield [f"`{key}`", "" if default is None else f"`{json.dumps(default)}`", note]


def _model_in(annotation):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)


@cache
def _notes(model):
    """The string below each field, which Python itself does not keep."""
    body = ast.parse(inspect.getsource(model)).body[0].body
    return {
        field.target.id: " ".join(note.value.value.split())
        for field, note in pairwise(body)
        if isinstance(field, ast.AnnAssign) and isinstance(note, ast.Expr)
    }


def _table(heading, rows):
    lines = ([cell.replace("|", r"\|") for cell in row] for row in [heading, *rows])
    first, *rest = (f"| {' | '.join(cells)} |" for cells in lines)
    return "\n".join([first, "|---" * len(heading) + "|", *rest])


def _page(title, sections):
    return "\n\n".join([f"# {title}", _NOTICE, *filter(None, sections)]) + "\n"


if __name__ == "__main__":
    for path, page in PAGES.items():
        path.write_text(page())
