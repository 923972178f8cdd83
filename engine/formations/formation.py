"""What a formation's folder tells the engine."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from engine.change.requests import RunRequested
from engine.core import Block
from engine.work.admission import WorkRoot
from stores.events import Payload


@dataclass
class Formation:
    blocks: Sequence[Block[Any]]
    """Blocks that sink on the same event run in this order."""
    span_openers: Sequence[type[Payload]] = ()
    """Each of these events, with all that follows from it, is a span of its own in a trace."""
    work_roots: Mapping[type[Payload], WorkRoot] = field(default_factory=dict)
    """These events wait their turn in the queue."""
    requests: Sequence[type[RunRequested]] = ()
    """The usual way to begin: each is added to both of the above, with its own ticket."""

    def __post_init__(self) -> None:
        self.span_openers = (*self.span_openers, *self.requests)
        self.work_roots = {**self.work_roots, **{it: _work_root(it) for it in self.requests}}


def _work_root(kind: type[RunRequested]) -> WorkRoot:
    return WorkRoot(lambda root: kind.model_validate(root.payload).ticket(), kind.INDEPENDENT)
