"""The JSON Schema that a node gives for its agent's answer.

The library is slow to import, so it waits until a node has one.
"""

from typing import Any, cast

from stores.record import Json


def checked_schema(schema: Json) -> Json:
    from jsonschema import Draft202012Validator, SchemaError

    schema = {"type": "object"} | schema
    if schema["type"] != "object" or not schema.get("properties"):
        raise ValueError("should be a JSON Schema for an object, with `properties`")
    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        raise ValueError(f"{'.'.join(map(str, error.path))}: {error.message}") from None
    return schema


def mismatch(schema: Json, answer: object) -> str | None:
    from jsonschema import Draft202012Validator
    from jsonschema.exceptions import best_match
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    # With a registry of its own, it fetches no `$ref`.
    validator = Draft202012Validator(schema, registry=Registry())
    try:
        error = best_match(validator.iter_errors(cast(Any, answer)))
    except Unresolvable as reference:
        return f"the schema has nothing at $ref {reference.ref}"
    if error is None:
        return None
    return ": ".join(filter(None, [".".join(map(str, error.path)), error.message]))
