"""`.hone-gates.json`: the checks that a repository asks of every change."""

from typing import Annotated

from pydantic import StrictBool, model_validator

from stores.record import Omitted
from stores.settings.document import Document, NonBlank, Positive, require_unique

GATES_FILE = ".hone-gates.json"


class Gate(Document):
    name: NonBlank
    command: NonBlank
    required: StrictBool
    timeout: Positive | None = None
    fix_command: str | None = None
    suite: Annotated[StrictBool, Omitted] = False
    """It runs tests, which an evidence loop leaves until it is complete."""
    exclusive: Annotated[StrictBool, Omitted] = False
    """It never runs beside another exclusive gate of the same repository."""
    run_on: NonBlank | None = None
    """A pool, or `local`, in place of wherever the rest of the work runs."""


class Gates(Document):
    gates: tuple[Gate, ...]

    @model_validator(mode="after")
    def _names_differ(self) -> "Gates":
        require_unique("gate", (gate.name for gate in self.gates))
        return self
