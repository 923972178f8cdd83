from typing import Literal

from engine.change.requests import AgentRunRequested
from stores.events import Payload
from stores.record import Record
from stores.runs import GateResult
from stores.settings.gates import Gate


class GateProposalRequested(AgentRunRequested):
    EVENT = "gate_proposal_requested"

    workflow: Literal["propose_gates"] = "propose_gates"


class Proposal(Record):
    gates: tuple[Gate, ...]
    setup_command: str | None = None


class GatesProposed(Payload, Proposal):
    EVENT = "gates_proposed"

    proposed_by: str


class GateProposalCompleted(GatesProposed):
    """A gate that fails on trunk is no longer marked required: it would block every task."""

    EVENT = "gate_proposal_completed"

    results: tuple[GateResult, ...]
