"""Fitting an answer's JSON Schema to what each CLI accepts."""

import json
from collections.abc import Callable

from stores.record import Json

_NAMED_SCHEMAS = ("properties", "$defs", "definitions")
_LISTED_SCHEMAS = ("anyOf", "oneOf", "allOf", "prefixItems")


def plain(schema: Json) -> Json:
    """Without the keywords that stop claude from starting."""

    def known(node: Json) -> Json:
        unknown = ("$schema", "discriminator", "x-")
        return {key: value for key, value in node.items() if not key.startswith(unknown)}

    return _rewritten(schema, known)


def strict(schema: Json) -> Json:
    """As OpenAI's API demands: closed objects, with every key required. Null stands for absent."""

    def closed(node: Json) -> Json:
        if "$ref" in node:
            return {"$ref": node["$ref"]}
        node = {
            "anyOf" if key == "oneOf" else key: value
            for key, value in node.items()
            if key != "default"
        }
        if "properties" not in node:
            return node
        properties = {
            name: child if name in node.get("required", ()) else _nullable(child)
            for name, child in node["properties"].items()
        }
        return node | {
            "properties": properties,
            "required": list(properties),
            "additionalProperties": False,
        }

    return _rewritten(plain(schema), closed)


def in_words(schema: Json | None) -> str:
    """For a program that cannot be held to a schema, and can only be asked."""
    if schema is None:
        return ""
    ask = "End your reply with one JSON object that follows this JSON Schema, and nothing after it."
    return f"{ask}\n\n{json.dumps(schema, ensure_ascii=False)}"


def _nullable(node: Json) -> Json:
    null = {"type": "null"}
    return node if null in node.get("anyOf", ()) else {"anyOf": [node, null]}


def _rewritten(node: Json, rewrite: Callable[[Json], Json]) -> Json:
    children: Json = {}
    for key, value in node.items():
        if key in _NAMED_SCHEMAS:
            children[key] = {name: _rewritten(child, rewrite) for name, child in value.items()}
        elif key in _LISTED_SCHEMAS:
            children[key] = [_rewritten(child, rewrite) for child in value]
        elif key == "items":
            children[key] = _rewritten(value, rewrite)
    return rewrite(node | children)
