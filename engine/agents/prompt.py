"""Prompts are template files beside their code."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jinja2 import Template


class Prompt:
    """Compiled on first use, since most processes render few prompts or none."""

    def __init__(self, source: str) -> None:
        self._source = source

    def render(self, **values: object) -> str:
        return self._template.render(**values)

    @cached_property
    def _template(self) -> "Template":
        from jinja2 import Environment, StrictUndefined

        settings = Environment(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
        return settings.from_string(self._source)


def load_prompt(module_file: str, name: str) -> Prompt:
    """Call it on import, so that an upgrade cannot change a prompt under a running engine."""
    return Prompt(Path(module_file).with_name(name).read_text(encoding="utf-8"))


def fence(step_key: str) -> str:
    """The line around quoted text. It is made after that text was written, so cannot be forged."""
    return f"=====EVIDENCE-{step_key}====="
