"""From an objective to saved work."""

from functools import partial

from engine.core import Change, Mutator, Observer, Outcome, StepContext
from engine.formations.prompt import load_prompt
from engine.formations.shared.agent_runs import Stage, run_agent
from engine.formations.shared.payloads import (
    TASK,
    ExecutionCompleted,
    PlanCompleted,
    PreflightCompleted,
    RunBase,
)
from engine.formations.shared.salvage import record_disposition
from engine.formations.tasks.payloads import TaskRunStarted
from engine.formations.tasks.reports import collect_reports
from engine.formations.tasks.request import execution_request
from engine.gateways.agents import Access, AgentResult, agent_for
from engine.landing.capture import escaped_commits, save_work
from engine.landing.gate_files import trunk_gates
from engine.landing.provisions import Groundwork, open_worktree, provide
from engine.landing.replay import continue_from
from engine.landing.workspace import Workspace
from engine.work.providers import provider_for
from stores.settings.agents import Effort, Tier
from stores.text import keep_end
from stores.work_item import Disposition

EXECUTION = Stage("execution", Access.FULL, Tier.BALANCED, Effort.HIGH)
_PROMPT = load_prompt(__file__, "execution.md")


class DirectPrompt(Observer[PreflightCompleted]):
    """A task needs no assessment: its objective is the plan."""

    name = "Direct Prompt"
    sinks_on = (PreflightCompleted,)
    needs_item = True

    def accepts(self, payload: PreflightCompleted) -> bool:
        return payload.workflow == TASK

    async def run(self, payload: PreflightCompleted, step: StepContext) -> Outcome:
        objective = step.item.objective
        emits = [TaskRunStarted(objective=objective), PlanCompleted(workflow=TASK, plan=objective)]
        return Outcome("the objective is the plan", emits)


class PrepareWorktree(Mutator[PlanCompleted]):
    """Everything that can fail for free happens here, before any agent is paid."""

    name = "Prepare Worktree"
    sinks_on = (PlanCompleted,)
    needs_item = True

    def accepts(self, payload: PlanCompleted) -> bool:
        return payload.workflow == TASK

    async def run(self, payload: PlanCompleted, step: StepContext) -> Outcome:
        space, request = await Workspace.of(step), await execution_request(step)
        agents = step.store.agents.current()
        provider = provider_for(space.project, agents, request.agent_provider)
        agent_for(provider, agents).require_installed()
        groundwork = partial(continue_from, request.base_ref) if request.base_ref else None
        space = await prepare(space.but(provider=provider), groundwork)
        return Outcome(str(space.run.worktree), changes=[space.saved, in_progress(space)])

    def simulate(self, payload: PlanCompleted, step: StepContext) -> Outcome:
        return Outcome("would make a worktree")


async def prepare(space: Workspace, groundwork: Groundwork | None) -> Workspace:
    return await provide(await open_worktree(space, groundwork), space.project.setup_command)


def in_progress(space: Workspace) -> Change:
    where = Disposition(task_branch=space.run.branch, worktree=str(space.run.worktree))
    return record_disposition(space.run.item_id, where)


class ExecutePlan(Mutator[PlanCompleted]):
    name = "Execute Plan"
    sinks_on = (PlanCompleted,)
    needs_item = True

    def accepts(self, payload: PlanCompleted) -> bool:
        return payload.workflow == TASK

    async def run(self, payload: PlanCompleted, step: StepContext) -> Outcome:
        space = await Workspace.of(step)
        run = space.run
        prompt = _PROMPT.render(
            request=await execution_request(step),
            run=run,
            cycle=step.item.cycle,
            gates=await trunk_gates(space.repository, run.base),
        )
        result = await run_agent(space, str(run.provider), EXECUTION, prompt)
        await step.say("saving the work")
        space = await save_work(space)
        changed = bool(await space.repository.changed_paths(str(run.start), space.commit))
        concern = await escaped_commits(space) or _unsaved_work(space)
        fault = _fault(str(run.provider), result, changed)
        defect = None
        if step.item.cycle and not (concern or fault):
            space, defect = await collect_reports(space)
        done = ExecutionCompleted(
            workflow=TASK,
            success=not (concern or fault or defect),
            defective=defect is not None,
            summary=concern
            or fault
            or defect
            or ("made changes" if changed else "changed nothing"),
            changes_detected=changed,
            execution_output=keep_end(result.text, 4000),
            run_base=RunBase(head=run.base, origin=(await space.trunk(fetch=False)).remote),
            needs_review=concern is not None,
        )
        return Outcome(done.summary, [done], done.success, [space.saved], output=result.text)

    def simulate(self, payload: PlanCompleted, step: StepContext) -> Outcome:
        done = ExecutionCompleted(
            workflow=TASK, success=True, summary="would run the agent", changes_detected=False
        )
        return Outcome(done.summary, [done])


def _fault(provider: str, result: AgentResult, changed: bool) -> str | None:
    if result.failure:
        return f"{provider} failed ({result.failure.kind}): {result.failure.message}"
    if result.refusals and not changed:
        return f"{provider} changed nothing, and was refused: {result.refusals[0]}"
    return None


def _unsaved_work(space: Workspace) -> str | None:
    if not space.run.unsaved:
        return None
    return (
        f"needs review: the agent changed {', '.join(space.run.unsaved)}, which is a repository"
        f" of its own and cannot land from here. The worktree is kept at {space.run.worktree}"
    )
