"""How setting up a project talks to its owner, at a prompt or on a screen."""

from dataclasses import dataclass
from typing import Protocol

from engine.formations.checks.gate_proposal.formation import GateProposalCompleted
from engine.gateways.checks import Check
from stores.work.items import WorkItem


@dataclass(frozen=True)
class Offer:
    question: str
    recommended: bool = True
    """Agreeing to everything in advance does not cover an offer that is not."""
    implied: bool = False
    """It is what setting up means, so a form that said so need not ask again."""
    terms: tuple[str, ...] = ()
    """What the words in the question mean."""


class Dialogue(Protocol):
    @property
    def has_engine(self) -> bool:
        """Whether work that is queued now will be run."""

    def tell(self, check: Check) -> None: ...

    def show_gates(self, trial: GateProposalCompleted) -> None: ...

    async def agrees(self, offer: Offer) -> bool: ...

    async def wait_for(self, item: WorkItem, where: str) -> None:
        """Returns when the item has ended, or cannot go on without its owner."""
