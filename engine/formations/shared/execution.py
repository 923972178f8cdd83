"""From a plan to saved work."""

from engine.core import Mutator, Outcome, StepContext
from engine.formations.prompt import load_prompt
from engine.formations.shared.agent_runs import Stage, run_agent
from engine.formations.shared.cycle_reports import collect_reports
from engine.formations.shared.payloads import TASK, ExecutionCompleted, PlanCompleted, RunBase
from engine.formations.supply_chain.latest import latest_scan
from engine.gateways.agents import Access, AgentResult
from engine.landing.bypass import moved_by_plumbing
from engine.landing.capture import escaped_commits, save_work
from engine.landing.gate_files import trunk_gates
from engine.landing.guards import altered_repository
from engine.landing.suppressions import new_suppressions
from engine.landing.workspace import Workspace
from stores.settings.agents import Effort, Tier
from stores.text import keep_end

EXECUTION = Stage("execution", Access.FULL, Tier.BALANCED, Effort.HIGH)
SILENT_NO_OP = "the agent changed nothing, though the plan called for a change"
_PROMPT = load_prompt(__file__, "execution.md")


class ExecutePlan(Mutator[PlanCompleted]):
    name = "Execute Plan"
    sinks_on = (PlanCompleted,)
    needs_item = True

    async def run(self, payload: PlanCompleted, step: StepContext) -> Outcome:
        return await execute(await Workspace.of(step), payload)

    def simulate(self, payload: PlanCompleted, step: StepContext) -> Outcome:
        return simulated(payload.workflow)


async def briefing(space: Workspace, plan: PlanCompleted, failure: str) -> str:
    """`failure` is why the attempt that the worktree already holds was turned down."""
    return _PROMPT.render(
        plan=plan,
        failure=failure,
        reviewed=plan.workflow == TASK,
        run=space.run,
        cycle=space.step.item.cycle,
        gates=await trunk_gates(space.repository, space.run.base),
    )


async def execute(space: Workspace, plan: PlanCompleted, failure: str = "") -> Outcome:
    run, step, prompt = space.run, space.step, await briefing(space, plan, failure)
    result = await run_agent(space, str(run.provider), EXECUTION, prompt)
    await step.say("saving the work")
    space = await save_work(space)
    changed = bool(await space.repository.changed_paths(str(run.start), space.commit))
    done = ExecutionCompleted(
        workflow=plan.workflow,
        success=True,
        summary="made changes" if changed else "changed nothing",
        changes_detected=changed,
        execution_output=keep_end(result.text, 4000),
        run_base=RunBase(head=run.base, origin=(await space.trunk(fetch=False)).remote),
    )
    done = await guarded(space, done)
    if done.success and (fault := _fault(str(run.provider), result, changed, plan)):
        done = done.but(success=False, summary=fault)
    if done.success and step.item.cycle:
        space, defect = await collect_reports(space)
        done = done.but(success=False, defective=True, summary=defect) if defect else done
    return Outcome(done.summary, [done], done.success, [space.saved], output=result.text)


def simulated(workflow: str) -> Outcome:
    done = ExecutionCompleted(
        workflow=workflow, success=True, summary="would run the agent", changes_detected=False
    )
    return Outcome(done.summary, [done])


async def irreparable(space: Workspace) -> str | None:
    altered = await altered_repository(space)
    escaped = await escaped_commits(space) or await moved_by_plumbing(space)
    return "; ".join(filter(None, [escaped, altered, _unsaved_work(space)])) or None


async def guarded(space: Workspace, done: ExecutionCompleted) -> ExecutionCompleted:
    """A suppression can be taken out again. A push cannot."""
    beyond_repair = await irreparable(space)
    scan = await space.step.read(latest_scan)
    suppressed = await new_suppressions(
        space, scan.live_findings(space.project.name) if scan else ()
    )
    concerns = "; ".join(filter(None, [beyond_repair, suppressed]))
    if not concerns:
        return done
    return done.but(success=False, needs_review=True, defective=not beyond_repair, summary=concerns)


def agent_fault(provider: str, result: AgentResult, changed: bool) -> str | None:
    if result.failure:
        return f"{provider} failed ({result.failure.kind}): {result.failure.message}"
    if result.refusals and not changed:
        return f"{provider} changed nothing, and was refused: {result.refusals[0]}"
    return None


def _fault(provider: str, result: AgentResult, changed: bool, plan: PlanCompleted) -> str | None:
    if fault := agent_fault(provider, result, changed):
        return fault
    # Whether a task needed a change is for its reviewer to say.
    if plan.correction_needed and not changed and plan.workflow != TASK:
        return SILENT_NO_OP
    return None


def _unsaved_work(space: Workspace) -> str | None:
    if not space.run.unsaved:
        return None
    return (
        f"needs review: the agent changed {', '.join(space.run.unsaved)}, which is a repository"
        f" of its own and cannot land from here. The worktree is kept at {space.run.worktree}"
    )
