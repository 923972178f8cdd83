"""What Foundry needs of a tracker."""

from typing import Protocol

from engine.gateways.processes import Processes
from stores.errors import FoundryError
from stores.missions.initiatives import IntentState
from stores.record import Record


class TrackerError(FoundryError):
    """The tracker refused, could not be reached, or said something unreadable."""


class Piece(Record):
    """One thing that the software should do, or should stop doing."""

    ref: str
    name: str
    description: str
    state: IntentState
    """Withdrawn covers whatever is not approved and not real."""
    removes: bool = False
    after: tuple[str, ...] = ()
    """By reference. They form no loop."""


class Intent(Record):
    name: str
    outcome: str
    criteria: tuple[str, ...]
    refs: tuple[str, ...]
    """Of the whole, with the one that is closed after its pieces last."""
    pieces: tuple[Piece, ...]
    """The most important first."""


class Tracker(Protocol):
    async def read(self) -> Intent:
        """Changes nothing."""

    async def close(self, ref: str, processes: Processes) -> str:
        """Mark it real, unless it is already, or has unfinished parts. Returns its state then."""
