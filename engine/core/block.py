"""A block is a unit of behaviour that reacts to events.

It reads, causes effects through gateways and returns an outcome. It never writes to the database:
the engine commits the outcome. It may be run again after a crash, so an effect that must not repeat
goes through `step.processes` or `step.journal`. Its name is stored, so one that is
renamed lists the old name in `former_names`.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from datetime import timedelta
from typing import ClassVar, Generic, Self, TypeVar, get_args

from engine.core.context import StepContext
from engine.core.outcome import Outcome, Wait
from stores.events import Payload, Throttle

P = TypeVar("P", bound=Payload)


@dataclass(frozen=True)
class RetryPolicy:
    """Applies when a block raises, and when its outcome is not a success."""

    max_retries: int = 0
    backoff: timedelta = timedelta()


class Block(ABC, Generic[P]):
    name: ClassVar[str]
    former_names: ClassVar[tuple[str, ...]] = ()
    """A pending step that was stored under one of these runs this block."""
    sinks_on: tuple[type[Payload], ...] = ()
    """The events that it reacts to. Unless it says, those in its type: `Observer[A | B]`."""
    retry: ClassVar[RetryPolicy] = RetryPolicy()
    needs_item: ClassVar[bool] = False
    """It acts for a work item, so the same event emitted from outside one does nothing.
    A block on a queued request need not say so, since that always has an item."""
    needs_in_root: ClassVar[str | None] = None
    """It acts only in a chain whose root event has this key in its payload."""
    needs_root: ClassVar[bool] = False
    """It acts only on an event that was put in from outside, and not on one that a block emits."""
    runs_last: ClassVar[bool] = False
    """Its step comes after every other in its chain, rather than depth-first."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for payload in get_args(vars(cls).get("__orig_bases__", [None])[0]):
            if not cls.sinks_on and not isinstance(payload, TypeVar):
                cls.sinks_on = get_args(payload) or (payload,)

    @classmethod
    def on(cls, *payloads: type[P]) -> Self:
        """A shared block, for a formation to attach to events of its own."""
        block = cls()
        block.sinks_on = payloads
        return block

    def accepts(self, payload: P) -> bool:
        """Declining leaves no step."""
        return True

    @abstractmethod
    async def run(self, payload: P, step: StepContext) -> Outcome | Wait: ...

    async def perform(self, payload: P, step: StepContext) -> Outcome | Wait:
        return await self.run(payload, step)


class Observer(Block[P]):
    """Changes nothing that outlasts it, so it runs under any throttle."""


class Mutator(Block[P]):
    @abstractmethod
    def simulate(self, payload: P, step: StepContext) -> Outcome:
        """What a dry run gets in place of `run`: the same events, and no effect."""

    async def perform(self, payload: P, step: StepContext) -> Outcome | Wait:
        if step.event.throttle is Throttle.DRY_RUN:
            return self.simulate(payload, step)
        return await self.run(payload, step)
