from typing import Literal

from engine.agents.answers import Question
from engine.agents.prompt import load_prompt
from engine.agents.runs import AgentHeld
from engine.change.requests import AgentRunRequested
from engine.change.stages.gates import try_on_trunk
from engine.change.stages.prepare import ChooseBase
from engine.change.workspace import Workspace
from engine.change.worktree.cleanup import clean_up
from engine.change.worktree.setup import open_worktree
from engine.core import Observer, Outcome, StepContext
from engine.formations.checks.gate_proposal.conventions import Proposal, by_convention
from engine.formations.formation import Formation
from engine.work.admission import Ticket
from stores.errors import FoundryError
from stores.events import Payload
from stores.record import Record
from stores.settings.agents import Effort, Tier
from stores.settings.document import validate
from stores.settings.gates import Gates
from stores.text import counted
from stores.work.change_policy import ChangePolicy
from stores.work.items import Kind, WorkItem
from stores.work.runs import GateResult

NONE_FOUND = "No gates were found"


class GatesProposed(Payload, Proposal):
    EVENT = "gates_proposed"

    proposed_by: str


class GateProposalRequested(AgentRunRequested):
    EVENT = "gate_proposal_requested"

    workflow: Literal["propose_gates"] = "propose_gates"
    given: GatesProposed | None = None
    """To be tried as they are, so that no agent is asked."""
    confined: bool | None = None

    def change_policy(self, item: WorkItem) -> ChangePolicy:
        return super().change_policy(item).but(confined=self.confined)

    def ticket(self) -> Ticket:
        """It names no agent, so that it never waits for one: convention will do instead."""
        return Ticket(Kind.WORKFLOW, "Try the gates" if self.given else "Propose gates")


class GateProposalCompleted(GatesProposed):
    """A gate that fails on trunk is no longer marked required: it would block every task."""

    EVENT = "gate_proposal_completed"

    results: tuple[GateResult, ...]


class _ProposedGate(Record):
    name: str
    command: str
    required: bool
    fix_command: str | None = None


class _Answer(Record):
    gates: list[_ProposedGate]
    setup_command: str | None = None


_GATES = Question(
    "gates", load_prompt(__file__, "proposal.md"), _Answer, Tier.BALANCED, Effort.MEDIUM
)


class ProposeGates(Observer[GateProposalRequested]):
    name = "Propose Gates"

    async def run(self, payload: GateProposalRequested, step: StepContext) -> Outcome:
        if given := payload.given:
            return Outcome(f"{counted(len(given.gates), 'gate')} by {given.proposed_by}", [given])
        space = await open_worktree(await Workspace.of(step))
        provider = space.provider
        proposal = by_convention(space.run.worktree)
        try:
            proposal, author = await _ask(space, proposal), provider
        except AgentHeld as stopped:
            author = f"convention, as {provider} could not be asked ({stopped.held.reason})"
        except FoundryError as error:
            author = f"convention, as {provider} could not say ({error})"
        if not proposal.gates:
            raise FoundryError(f"{NONE_FOUND} by {author}. Write .hone-gates.json by hand.")
        proposed = GatesProposed(proposed_by=author, **dict(proposal))
        return Outcome(f"{counted(len(proposal.gates), 'gate')} by {author}", [proposed])


async def _ask(space: Workspace, hint: Proposal) -> Proposal:
    answer = await _GATES.ask(space.site, space.provider, run=space.run, hint=hint)
    gates = validate(Gates, answer.model_dump(include={"gates"}), "its answer").gates
    return Proposal(gates=gates, setup_command=answer.setup_command or None)


class ProveGates(Observer[GatesProposed]):
    name = "Prove Gates"
    needs_item = True

    async def run(self, payload: GatesProposed, step: StepContext) -> Outcome:
        space = await open_worktree(await Workspace.of(step))  # Afresh, whatever the agent did.
        setup = space.project.setup_command or payload.setup_command
        results = (await try_on_trunk(space, payload.gates, setup)).run.gates
        await clean_up(space)
        gates = tuple(
            gate.but(required=gate.required and result.passed)
            for gate, result in zip(payload.gates, results, strict=True)
        )
        done = GateProposalCompleted(
            gates=gates, setup_command=setup, proposed_by=payload.proposed_by, results=results
        )
        passed = sum(result.passed for result in results)
        changes = [space.but(gates=results).saved]
        return Outcome(
            f"{passed}/{len(gates)} proposed gates pass on trunk", [done], changes=changes
        )


GATE_PROPOSAL = Formation(
    blocks=[ChooseBase.on(GateProposalRequested), ProposeGates(), ProveGates()],
    requests=[GateProposalRequested],
)
