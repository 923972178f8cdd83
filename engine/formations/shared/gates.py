"""Finding a project's gates, and running them before and after a change."""

from functools import partial

from engine.core import Observer, Outcome, StepContext
from engine.formations.shared.payloads import (
    TASK,
    VALIDATE,
    CharterCheckCompleted,
    ExecutionCompleted,
    GateResolutionCompleted,
    GateVerificationCompleted,
    InWorkflow,
    PreflightCompleted,
)
from engine.landing.checking import check_and_mend, gates_for
from engine.landing.gate_files import gates_on_disk, trunk_gates
from engine.landing.provisions import open_worktree, provide
from engine.landing.put_away import put_away
from engine.landing.sealing import Sealed, seal
from engine.landing.workspace import Workspace
from stores.runs import GateResult
from stores.settings.gates import GATES_FILE, Gate
from stores.text import counted


class ResolveGates(Observer[InWorkflow]):
    name = "Resolve Gates"
    sinks_on = (CharterCheckCompleted,)
    needs_item = True

    def accepts(self, payload: InWorkflow) -> bool:
        return not isinstance(payload, CharterCheckCompleted) or payload.success

    async def run(self, payload: InWorkflow, step: StepContext) -> Outcome:
        space = await Workspace.of(step)
        gates, caveat = await trunk_gates(space.repository, space.run.base), ""
        if not gates and payload.workflow == VALIDATE:  # Lets a new file be tried out first.
            gates = gates_on_disk(space.repository.checkout)
            caveat = f", from a {GATES_FILE} that is not on trunk yet" if gates else ""
        resolved = GateResolutionCompleted(workflow=payload.workflow, gates=gates)
        required = sum(gate.required for gate in gates)
        return Outcome(f"{counted(len(gates), 'gate')}, {required} required{caveat}", [resolved])


class RunPreflightGates(Observer[GateResolutionCompleted]):
    """Checks trunk as it stands. A task skips this: mending a red trunk may be its whole point."""

    name = "Run Preflight Gates"
    sinks_on = (GateResolutionCompleted,)
    needs_item = True

    async def run(self, payload: GateResolutionCompleted, step: StepContext) -> Outcome:
        if payload.workflow == TASK or not payload.gates:
            done = PreflightCompleted.of(payload.workflow, (), skipped=payload.workflow == TASK)
            return Outcome(done.tally, [done])
        space = await open_worktree(await Workspace.of(step))
        results = await try_on_trunk(space, payload.gates, space.project.setup_command)
        done = PreflightCompleted.of(payload.workflow, results)
        changes = [space.but(gates=results).saved]
        return Outcome(done.tally, [done], success=done.required_passed, changes=changes)


async def try_on_trunk(
    space: Workspace, gates: tuple[Gate, ...], setup_command: str | None
) -> tuple[GateResult, ...]:
    """Run gates in a worktree that is then thrown away, along with any fixes."""

    async def ready() -> tuple[str, ...]:
        return (await provide(space, setup_command)).run.provided

    async def as_it_is(draft: str) -> Sealed:
        await space.restore(draft)
        return Sealed(commit=draft)

    space = space.but(provided=await space.step.journal.once("provide", tuple[str, ...], ready))
    _, results = await check_and_mend(space, gates, space.run.base, as_it_is)
    await put_away(space)
    return results


class RunVerifyGates(Observer[ExecutionCompleted]):
    """Makes the commit that will land, and checks that very commit."""

    name = "Run Verify Gates"
    sinks_on = (ExecutionCompleted,)
    needs_item = True

    def accepts(self, payload: ExecutionCompleted) -> bool:
        return payload.success

    async def run(self, payload: ExecutionCompleted, step: StepContext) -> Outcome:
        if step.dry_run:
            done = GateVerificationCompleted.of(payload.workflow, (), skipped=True)
            return Outcome(done.tally, [done])
        space = await Workspace.of(step)
        gates, broken = await gates_for(space, space.run.base, space.commit)
        with_hooks = partial(seal, space, parent=space.run.base)
        sealed, results = await check_and_mend(space, gates, space.commit, with_hooks)
        await space.repository.set_branch(space.run.branch, sealed.commit)
        await space.restore(sealed.commit)
        done = GateVerificationCompleted.of(payload.workflow, (*broken, *results))
        space = space.but(commit=sealed.commit, commit_refusal=sealed.refusal, gates=done.results)
        return Outcome(done.tally, [done], success=done.required_passed, changes=[space.saved])
