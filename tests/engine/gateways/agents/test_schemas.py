from engine.gateways.agents import schemas

NULL = {"type": "null"}
SCHEMA = {
    "$schema": "2020-12",
    "x-note": 1,
    "$defs": {"Gap": {"properties": {"line": {"anyOf": [{"type": "integer"}, NULL]}}}},
    "properties": {
        "discriminator": {"$ref": "#/$defs/Gap", "description": "A property, not a keyword"},
        "default": {"items": {"oneOf": [NULL], "discriminator": {}}, "default": []},
    },
    "required": ["discriminator"],
}


def test_claude_gets_no_keyword_that_it_rejects() -> None:
    fitted = schemas.plain(SCHEMA)

    assert list(fitted) == ["$defs", "properties", "required"]
    assert fitted["properties"]["default"] == {"items": {"oneOf": [NULL]}, "default": []}


def test_codex_gets_closed_objects_with_optional_keys_made_nullable() -> None:
    assert schemas.strict(SCHEMA) == {
        "$defs": {
            "Gap": {**SCHEMA["$defs"]["Gap"], "required": ["line"], "additionalProperties": False}
        },
        "properties": {
            "discriminator": {"$ref": "#/$defs/Gap"},
            "default": {"anyOf": [{"items": {"anyOf": [NULL]}}, NULL]},
        },
        "required": ["discriminator", "default"],
        "additionalProperties": False,
    }
