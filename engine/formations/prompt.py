"""Prompts are template files beside their formation."""

from pathlib import Path

from jinja2 import Environment, StrictUndefined, Template

_TEMPLATES = Environment(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)


def load_prompt(module_file: str, name: str) -> Template:
    """Call it on import, so that an upgrade cannot change a prompt under a running engine."""
    return _TEMPLATES.from_string(Path(module_file).with_name(name).read_text(encoding="utf-8"))
