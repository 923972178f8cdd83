"""The JSON Schema of a workflow file, made from the definitions that read one.

It knows each key and its kind. Only `checks` can tell whether the graph makes sense.
"""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from engine.formations.workflows.language.definition import NODE_TYPES, Edge, Heading
from engine.formations.workflows.language.on import On
from engine.formations.workflows.language.reading import MOST_EDGES, MOST_NODES
from stores.record import Json, Record


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def file_schema() -> Json:
    models: list[type[Record]] = [Heading, Edge, On, *NODE_TYPES.values()]
    _, found = models_json_schema([(it, "validation") for it in models], schema_generator=_Untitled)
    parts = found["$defs"]
    for part in parts.values():  # Docstrings are for those who read the code.
        for key in ("title", "description"):
            part.pop(key, None)
    for name, model in NODE_TYPES.items():
        parts[model.__name__]["properties"]["type"] = {"const": name}
    heading = parts.pop(Heading.__name__)
    node = {
        "type": "object",
        "required": ["type"],
        "properties": {"type": {"enum": [*NODE_TYPES]}},
        "allOf": [
            {
                "if": {"required": ["type"], "properties": {"type": {"const": name}}},
                "then": {"$ref": f"#/$defs/{model.__name__}"},
            }
            for name, model in NODE_TYPES.items()
        ],
    }
    cause = {"anyOf": [{"type": "string"}, {"$ref": "#/$defs/On"}]}
    heading["properties"] |= {
        "on": {"anyOf": [cause, {"type": "array", "items": cause}]},
        "nodes": {"type": "object", "additionalProperties": node, "maxProperties": MOST_NODES},
        "edges": {"type": "array", "items": {"$ref": "#/$defs/Edge"}, "maxItems": MOST_EDGES},
    }
    return {
        "$schema": _Untitled.schema_dialect,
        "title": "Foundry workflow",
        **heading,
        "$defs": parts,
    }
