"""The agent's stage: from a plan, and perhaps feedback, to saved work."""

from functools import partial

from engine.agents.prompt import fence, load_prompt
from engine.agents.runs import FollowOn, run_agent
from engine.agents.sessions import TOLD_TO_STOP, AgentStage
from engine.agents.supervising.supervision import Supervision, supervision_of
from engine.change import attempts
from engine.change.gate_file import trunk_gates
from engine.change.gates import with_verifier
from engine.change.guards.bypass import moved_by_plumbing
from engine.change.guards.hazards import altered_repository
from engine.change.guards.suppressions import new_suppressions
from engine.change.payloads import ExecutionCompleted, PlanCompleted, RetryRequested, RunBase
from engine.change.pipeline import Feedback
from engine.change.proof import collect_reports
from engine.change.requests import Assignment, ChangeSubmitted, assignment_of
from engine.change.routing import addressed, ask, submit
from engine.change.workspace import Workspace
from engine.change.worktree import conflicts
from engine.change.worktree.saving import escaped_commits, save_work
from engine.core import Mutator, Outcome, StepContext
from engine.gateways.agents import Access, AgentResult, FailureKind
from stores import events
from stores.database import Tx
from stores.reports.advisories import latest_scan
from stores.settings.agents import Effort, Tier
from stores.settings.supervisor import Supervisor
from stores.text import keep_end, one_line
from stores.work.change_policy import Cause, ChangePolicy

EXECUTION = AgentStage("execution", Access.FULL, Tier.BALANCED, Effort.HIGH)
SILENT_NO_OP = "the agent changed nothing, though the plan called for a change"
_PROMPT = load_prompt(__file__, "execute.md")
_FEEDBACK = load_prompt(__file__, "feedback.md")


class ExecutePlan(Mutator[PlanCompleted]):
    name = "Execute Plan"
    needs_item = True

    async def run(self, payload: PlanCompleted, step: StepContext) -> Outcome:
        return await _execute(await Workspace.of(step), payload, payload.feedback)

    def simulate(self, payload: PlanCompleted, step: StepContext) -> Outcome:
        return _simulated(payload.workflow)


class RepairChange(Mutator[RetryRequested]):
    name = "Retry Execution"
    needs_item = True

    async def run(self, payload: RetryRequested, step: StepContext) -> Outcome:
        space = await Workspace.of(step)
        plan = await step.read(partial(_plan_of, space=space))
        feedback = Feedback(payload.cause, payload.failure_context)
        return await _execute(space, plan, None if space.run.conflict else feedback)

    def simulate(self, payload: RetryRequested, step: StepContext) -> Outcome:
        return _simulated(payload.workflow)


def _plan_of(tx: Tx, space: Workspace) -> PlanCompleted:
    """Work that was handed in ready made has only the assignment that it was reviewed against."""
    item = space.step.item
    if planned := events.latest(tx, PlanCompleted, item.root_event_id):
        return planned
    assignment = assignment_of(tx, item)
    return ask(space.policy, "\n\n".join([assignment.prompt, *assignment.guidance]))


def _quoted(space: Workspace, feedback: Feedback | None) -> str:
    run = space.run
    if not feedback and not run.conflict:
        return ""
    return _FEEDBACK.render(
        feedback=feedback,
        conflict=run.conflict,
        run=run,
        fence=fence(space.step.key),
    )


def _follow_on(space: Workspace, feedback: Feedback | None) -> FollowOn | None:
    """A formation's own retries start afresh, unless the owner allows repairs."""
    run, policy = space.run, space.policy
    if run.cause is Cause.OWNER:
        return FollowOn(_quoted(space, feedback), last=False)
    if not run.retries or not policy.repairs:
        return None
    last = run.repairs_used >= policy.allowance(Cause.GATES)
    return FollowOn(_quoted(space, feedback), last=last)


async def execution_prompt(space: Workspace, objective: str, feedback: Feedback | None) -> str:
    """`feedback` is about the attempt that the worktree already holds."""
    return _PROMPT.render(
        objective=objective,
        feedback=_quoted(space, feedback),
        policy=space.policy,
        run=space.run,
        may_ask=space.project.questions and not space.policy.contends,  # Or each would ask.
        gates=with_verifier(space, await trunk_gates(space.repository, space.run.base)),
    )


async def submit_for_review(
    space: Workspace, assignment: Assignment, summary: str, account: str
) -> Outcome:
    """For a formation whose own agents have made the change."""
    done = await _guarded(space, submit(space.policy, summary).but(execution_output=account))
    done = await addressed(space, done)
    return Outcome(done.summary, [ChangeSubmitted(request=assignment), done], done.success)


async def _execute(
    space: Workspace, plan: PlanCompleted, feedback: Feedback | None = None
) -> Outcome:
    run, step, policy = space.run, space.step, space.policy
    prompt = await execution_prompt(space, plan.plan, feedback)
    result = await run_agent(
        space.site,
        space.provider,
        EXECUTION,
        prompt,
        attempt=run.attempts,
        follow_on=_follow_on(space, feedback),
        keeps_session=True,  # Even with no repair left, its owner may write to it.
        overseer=_supervision(space, plan.plan),
    )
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
    done = await _guarded(space, done)
    fault = agent_fault(space.provider, result, changed)
    # Where there is a reviewer, it is for them to say whether a change was needed.
    if plan.correction_needed and not changed and not policy.reviewed and not run.conflict:
        fault = fault or SILENT_NO_OP
    if done.success and result.told:
        unfinished = feedback.evidence if feedback else ""
        done = done.but(success=False, summary=TOLD_TO_STOP, told=True, unfinished=unfinished)
    if done.success and result.failure and result.failure.kind is FailureKind.STOPPED:
        done = done.but(success=False, summary=result.failure.message, stopped=True)
    if done.success and fault:
        done = done.but(success=False, summary=fault)
    if done.success:
        space, done = await _against_earlier_attempts(space, done)
    if done.success and policy.needs_proof:
        space, defect = await collect_reports(space)
        done = done.but(success=False, defective=True, summary=defect) if defect else done
    done = await addressed(space, done)
    return Outcome(done.summary, [done], done.success, [space.saved], output=result.text)


def _supervision(space: Workspace, objective: str) -> Supervision | None:
    project, asked = space.project, space.policy.supervised
    supervisor = project.supervisor
    if asked is not None:
        supervisor = (supervisor or Supervisor()).but(enabled=asked)
    return supervision_of(space.step, "", objective, supervisor, project.notice_repeats)


async def _against_earlier_attempts(
    space: Workspace, done: ExecutionCompleted
) -> tuple[Workspace, ExecutionCompleted]:
    run = space.run
    same_as = await attempts.repeated(space)
    space = await attempts.keep(space)
    if run.conflict:
        left = await conflicts.unresolved(space.repository, run.conflict, space.commit)
        space = space.but(conflict=run.conflict.but(markers_left=tuple(left)))
        summary = f"conflict markers remain in {one_line(', '.join(left), 300)}"
        futile = bool(same_as) or not done.changes_detected
        return space, done.but(success=False, conflicted=True, futile=futile, summary=summary)
    if same_as is None:
        return space, done
    summary = attempts.why_stopped(run, same_as, done.execution_output)
    space = space.but(commit=run.attempt_commits.get(same_as))
    return space, done.but(success=False, futile=True, summary=summary)


def _simulated(workflow: str) -> Outcome:
    done = submit(ChangePolicy(workflow=workflow), "would run the agent", changed=False)
    return Outcome(done.summary, [done])


async def irreparable(space: Workspace) -> str | None:
    altered = await altered_repository(space)
    escaped = await escaped_commits(space) or await moved_by_plumbing(space)
    return "; ".join(filter(None, [escaped, altered, _unsaved_work(space)])) or None


async def _guarded(space: Workspace, done: ExecutionCompleted) -> ExecutionCompleted:
    """A suppression can be taken out again. A push cannot."""
    beyond_repair = await irreparable(space)
    scan = await space.step.read(latest_scan)
    suppressed = await new_suppressions(
        space, scan.live_findings(space.project.name) if scan else ()
    )
    concerns = "; ".join(filter(None, [beyond_repair, suppressed]))
    if not concerns:
        return done
    for_owner = bool(beyond_repair) or not space.policy.contends  # A candidate simply loses.
    return done.but(
        success=False, needs_review=for_owner, defective=not beyond_repair, summary=concerns
    )


def agent_fault(provider: str, result: AgentResult, changed: bool) -> str | None:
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
