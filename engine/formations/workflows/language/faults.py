"""What is wrong with a workflow file."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from stores.errors import InvalidInput
from stores.record import Record


class Flaw(NamedTuple):
    """A fault, before its place in the document is turned into a line."""

    at: tuple[str | int, ...]
    message: str
    line_within: int = 0
    """Counted from 1, in a value of several lines."""


class WorkflowFault(Record):
    file: Path
    line: int
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message}"


class InvalidWorkflow(InvalidInput):
    def __init__(self, faults: Sequence[WorkflowFault]) -> None:
        super().__init__("\n".join(map(str, faults)))
        self.faults = faults


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    known = list(known)
    for nearest in get_close_matches(name.lower(), known, n=1):
        return f"unknown {kind} '{name}'; did you mean '{nearest}'?"
    choices = f"use one of: {', '.join(known[:12])}" if known else "there are none"
    return f"unknown {kind} '{name}'; {choices}"
