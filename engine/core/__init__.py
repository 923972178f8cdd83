"""The block contract and the machinery that runs blocks as durable steps."""

from engine.core.block import Block, Mutator, Observer, RetryPolicy
from engine.core.context import StepContext
from engine.core.outcome import Change, Emit, Outcome, Scatter, Wait, Waiting

__all__ = [
    "Block",
    "Change",
    "Emit",
    "Mutator",
    "Observer",
    "Outcome",
    "RetryPolicy",
    "Scatter",
    "StepContext",
    "Wait",
    "Waiting",
]
