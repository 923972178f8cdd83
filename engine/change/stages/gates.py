"""Finding a project's gates, and running them before and after a change."""

from functools import partial

from engine.change.blame import blame
from engine.change.gate_file import gates_on_disk, trunk_gates
from engine.change.gates import check_and_fix, check_and_fix_trunk, gates_for, with_verifier
from engine.change.owner import Told, unless_told
from engine.change.payloads import (
    CharterCheckCompleted,
    ExecutionCompleted,
    GateResolutionCompleted,
    GateVerificationCompleted,
    PreflightCompleted,
)
from engine.change.requests import InWorkflow
from engine.change.routing import addressed, call_off
from engine.change.workspace import Workspace
from engine.change.worktree.cleanup import clean_up
from engine.change.worktree.committing import commit_message, make_commit
from engine.change.worktree.lease import lease_for
from engine.change.worktree.setup import open_worktree, set_up
from engine.core import Observer, Outcome, StepContext
from stores.settings.gates import GATES_FILE, Gate
from stores.text import counted
from stores.work.change_policy import Preflight, Stage


class ResolveGates(Observer[InWorkflow]):
    name = "Resolve Gates"
    sinks_on = (CharterCheckCompleted,)
    needs_item = True

    def accepts(self, payload: InWorkflow) -> bool:
        return not isinstance(payload, CharterCheckCompleted) or payload.success

    async def run(self, payload: InWorkflow, step: StepContext) -> Outcome:
        space = await Workspace.of(step)
        gates, caveat = (
            with_verifier(space, await trunk_gates(space.repository, space.run.base)),
            "",
        )
        if not gates and space.policy.preflight is Preflight.ONLY:  # To try out a new file.
            gates = gates_on_disk(space.repository.checkout)
            caveat = f", from a {GATES_FILE} that is not on trunk yet" if gates else ""
        resolved = GateResolutionCompleted(workflow=payload.workflow, gates=gates)
        required = sum(gate.required for gate in gates)
        return Outcome(f"{counted(len(gates), 'gate')}, {required} required{caveat}", [resolved])


class RunPreflightGates(Observer[GateResolutionCompleted]):
    """Checks trunk as it stands. Most work skips this: mending a red trunk may be its point."""

    name = "Run Preflight Gates"
    needs_item = True

    async def run(self, payload: GateResolutionCompleted, step: StepContext) -> Outcome:
        space = await Workspace.of(step)
        skipped = space.policy.preflight is Preflight.NEVER
        if skipped or not payload.gates:
            done = PreflightCompleted.of(payload.workflow, (), skipped)
            return Outcome(done.tally, [done])
        space = await open_worktree(space, lease=lease_for(space))
        space = await try_on_trunk(space, payload.gates, space.project.setup_command)
        if space.policy.preflight is Preflight.ONLY:
            await clean_up(space)
        done = PreflightCompleted.of(payload.workflow, space.run.gates)
        return Outcome(done.tally, [done], done.required_passed, [space.saved])


async def try_on_trunk(
    space: Workspace, gates: tuple[Gate, ...], setup_command: str | None
) -> Workspace:
    """Whatever their fix commands mend becomes the commit that the worktree starts from."""
    repository, base, once = space.repository, space.run.base, space.step.journal.once

    async def ready() -> tuple[str, ...]:
        return (await set_up(space, setup_command)).run.provided

    space = space.but(provided=await once("provide", tuple[str, ...], ready))
    fixed, results = await check_and_fix_trunk(space, gates, base)
    if fixed.commit == base:
        return space.but(gates=results)
    title = "Apply the fixes for " + ", ".join(it.name for it in results if it.fix_applied)
    tree, message = (
        await repository.tree_of(fixed.commit),
        commit_message(title, space.run.item_id),
    )
    start = await once("healed", str, partial(repository.record_commit, tree, base, message))
    return space.but(gates=results, start=start, title=title)


class RunVerifyGates(Observer[ExecutionCompleted]):
    """Makes the commit that will land, and checks that very commit."""

    name = "Run Verify Gates"
    needs_item = True

    def accepts(self, payload: ExecutionCompleted) -> bool:
        return payload.next_stage is Stage.GATES

    async def run(self, payload: ExecutionCompleted, step: StepContext) -> Outcome:
        space = await Workspace.of(step)
        if step.dry_run:
            done = GateVerificationCompleted.of(payload.workflow, (), skipped=True)
            return Outcome(done.tally, [done.but(next_stage=space.following(done.result))])
        try:
            return await unless_told(step, self._verify(payload, space), urgent=True)
        except Told:
            return await call_off(space)

    async def _verify(self, payload: ExecutionCompleted, space: Workspace) -> Outcome:
        gates, broken = await gates_for(space, space.run.base, space.commit)
        with_hooks = partial(make_commit, space, parent=space.run.base)
        committed, results = await check_and_fix(space, gates, space.commit, with_hooks)
        results = await blame(space, results, committed.commit, space.run.base, "verify")
        await space.repository.set_branch(space.run.branch, committed.commit)
        await space.restore(committed.commit)
        done = GateVerificationCompleted.of(payload.workflow, (*broken, *results))
        done = done.but(
            retry_count=space.run.retries,
            hook_refusal=committed.refusal if committed.by_hook else None,
        )
        done = await addressed(space, done)
        space = space.but(
            commit=committed.commit, commit_refusal=committed.refusal, gates=done.results
        )
        return Outcome(done.tally, [done], success=done.required_passed, changes=[space.saved])
