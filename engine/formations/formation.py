"""What a formation's folder tells the engine."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from engine.core import Block
from engine.work.admission import WorkRoot
from stores.events import Payload


@dataclass(frozen=True)
class Formation:
    blocks: Sequence[Block[Any]]
    """Blocks that sink on the same event run in this order."""
    span_openers: Sequence[type[Payload]] = ()
    work_roots: Mapping[type[Payload], WorkRoot] = field(default_factory=dict)
