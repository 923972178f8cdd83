"""Moving a change on. Formations call the first six, and never build a stage's event."""

from dataclasses import replace
from typing import TypeVar

from engine.agents.sessions import TOLD_TO_STOP, end_open_sessions
from engine.change import attempts, owner
from engine.change.ending import end
from engine.change.landing.outcomes import Landing
from engine.change.payloads import (
    UNKNOWN,
    ChangeEnded,
    ChangeVerified,
    ExecutionCompleted,
    GateVerificationCompleted,
    PlanCompleted,
    RetryRequested,
    StageCompleted,
    TaskReviewed,
)
from engine.change.pipeline import Ending, Feedback, Halted, Passed, StageResult, next_stage
from engine.change.verdict import Verdict, verdict_without_review
from engine.change.workspace import Workspace
from engine.core import Observer, Outcome, StepContext
from stores import events, times
from stores.text import counted, one_line
from stores.work.change_policy import Cause, ChangePolicy, Stage
from stores.work.items import LandBlocked
from stores.work.runs import GateResult, OpenConflict, Repair

E = TypeVar("E", bound=StageCompleted)


def ask(
    policy: ChangePolicy, plan: str, title: str | None = None, needed: bool = True, why: str = ""
) -> PlanCompleted:
    """Have an agent make the change. Unless one is `needed`, it may rightly change nothing."""
    return PlanCompleted(
        workflow=policy.workflow,
        plan=plan,
        title=title,
        correction_needed=needed,
        correction_reason=why,
    )


def submit(policy: ChangePolicy, summary: str, changed: bool = True) -> ExecutionCompleted:
    """Hand in a change that is already the run's commit."""
    done = ExecutionCompleted(
        workflow=policy.workflow, success=True, summary=summary, changes_detected=changed
    )
    return routed(done, policy, made=1)


def submit_conflict(policy: ChangePolicy, conflict: OpenConflict) -> ExecutionCompleted:
    """Hand in earlier work that does not apply to trunk."""
    done = submit(policy, one_line(f"it conflicts with trunk in {', '.join(conflict.paths)}", 300))
    return routed(done.but(success=False, conflicted=True), policy, made=1)


def abandon(policy: ChangePolicy, ending: Ending, summary: str) -> ChangeEnded:
    return ChangeEnded(workflow=policy.workflow, ending=ending, summary=summary)


def approve(policy: ChangePolicy, cve: str = UNKNOWN) -> ChangeVerified:
    """It has passed the formation's check."""
    return ChangeVerified(workflow=policy.workflow, cve=cve)


async def turn_down(space: Workspace, why: str, details: str = "") -> Outcome:
    """It has failed the formation's check."""
    return await _act_on(space, Feedback(Cause.REVIEW, why, details))


def routed(event: E, policy: ChangePolicy, made: int) -> E:
    """Addressed to the stage that comes next, when this many attempts have been `made`."""
    return event.but(next_stage=next_stage(policy, made, event.result))


async def addressed(space: Workspace, event: E) -> E:
    """As `routed`, except that work whose owner has spoken is not checked until it has heard."""
    held = await owner.is_held(space.step)
    return event.but(next_stage=Stage.REPAIR if held else space.following(event.result))


class RouteResult(Observer[StageCompleted]):
    """Takes whatever is not going on to be checked: to a repair, to its landing, or to its end."""

    name = "Route Gate Result"
    former_names = ("Report Failed Execution", "Accept Owner's Verdict")
    sinks_on = (ExecutionCompleted, GateVerificationCompleted)
    needs_item = True

    def accepts(self, payload: StageCompleted) -> bool:
        return payload.next_stage not in (Stage.GATES, Stage.REVIEW, Stage.CHECK)

    async def run(self, payload: StageCompleted, step: StepContext) -> Outcome:
        gates = payload.results if isinstance(payload, GateVerificationCompleted) else ()
        return await _act_on(await Workspace.of(step), payload.result, gates)


async def _act_on(
    space: Workspace, result: StageResult, gates: tuple[GateResult, ...] = ()
) -> Outcome:
    policy, run = space.policy, space.run
    following = space.following(result)
    if following is Stage.REPAIR and isinstance(result, Feedback):
        return await send_back(space, result)
    if isinstance(following, Ending):
        beyond_repair = isinstance(result, Halted) and following is Ending.NEEDS_REVIEW
        if sent_back := await last_call(space, result, regardless=beyond_repair):
            return sent_back
    elif await owner.is_held(space.step):
        return await send_back_for_owner(space, result)
    if following is Ending.PRESERVED and run.conflict and not isinstance(result, Passed):
        result = Halted(following, result.summary, LandBlocked(run.conflict.blocked))
    if isinstance(result, Halted) and result.ending in (Ending.PRESERVED, Ending.WITHHELD):
        return await preserve(space, result)
    if policy.ends_with_verdict:
        verdict = verdict_without_review(result, run.rebased and not run.retries)
        return Outcome(verdict.verdict, [reviewed(space.step, verdict, gates=gates)])
    if following is Stage.LAND or isinstance(result, Passed):
        return Outcome("passed", [approve(policy)])
    if isinstance(following, Stage):  # An earlier release gave it to this block as well.
        return Outcome(f"left to the {following}")
    summary = result.summary
    if isinstance(result, Feedback) and run.retries:
        summary += f", after {counted(run.attempts, 'attempt')}"
    nothing_to_keep = following is Ending.PRESERVED and not run.has_work
    ended = abandon(policy, Ending.FAILED if nothing_to_keep else following, summary)
    return Outcome(summary, [ended], success=False)


async def preserve(space: Workspace, halted: Halted) -> Outcome:
    """End it here, with nothing more paid for."""
    policy, step = space.policy, space.step
    landing = halted.blocked and Landing(blocked=halted.blocked, note=halted.summary)
    summary = landing.describe(space.run.target) if landing else halted.summary
    ended = abandon(policy, halted.ending, summary).but(landing=landing)
    if not policy.ends_with_verdict:
        return Outcome(summary, [ended], success=False)
    verdict = verdict_without_review(halted, rebased=False)
    if space.run.conflict:  # What is preserved is the work that conflicted, with its verdict.
        last = await step.read(lambda tx: events.latest(tx, TaskReviewed, step.item.root_event_id))
        verdict = last.bare() if last else verdict
    return await end(space, ended, verdict)


async def send_back(space: Workspace, feedback: Feedback) -> Outcome:
    policy, number = space.policy, space.run.retries + 1
    if by_owner := feedback.cause is Cause.OWNER:
        feedback = replace(feedback, summary=await owner.what_was_said(space))
    if not space.run.conflict:
        space = await attempts.keep(space, by_owner)  # As judged, with what hooks and fixes did.
    await space.worktree.forget_commits_made()  # Foundry's own must not pass for the agent's.
    retry = RetryRequested(
        workflow=policy.workflow,
        retry_count=number,
        cause=feedback.cause,
        failure_context=feedback.details if by_owner else feedback.evidence,
    )
    failed = space.run.failed_gates if feedback.cause is Cause.GATES or by_owner else ()
    repair = Repair(cause=feedback.cause, summary=feedback.summary, at=times.now(), failed=failed)
    # With no commit on record, a stop in mid-repair saves the worktree as it then stands.
    reopened = space.but(retries=number, repairs=(*space.run.repairs, repair), commit=None)
    counting = f"{reopened.run.repair_in_words}: "
    changes = [reopened.saved, owner.open_to_messages(space.run.item_id)]
    return Outcome(("" if by_owner else counting) + feedback.summary, [retry], changes=changes)


async def send_back_for_owner(space: Workspace, besides: StageResult | None = None) -> Outcome:
    """The agent is also shown what `besides` found wrong."""
    evidence = besides.evidence if isinstance(besides, Feedback) else ""
    evidence = besides.summary if isinstance(besides, Halted) else evidence
    return await send_back(space, Feedback(Cause.OWNER, "", evidence))


async def last_call(
    space: Workspace, result: StageResult, *, regardless: bool = False
) -> Outcome | None:
    """Before a change ends. An outcome sends it back instead, for a message that came in time."""
    try:
        await owner.close_to_messages(space.step, regardless=regardless)
    except owner.Told:
        return await send_back_for_owner(space, result)
    return None


async def call_off(space: Workspace) -> Outcome:
    """For a stage that a message has cut short. Nothing that it did is kept."""
    await space.step.processes.end_running()
    await end_open_sessions(space.step, TOLD_TO_STOP)
    await space.restore(space.commit)
    return await send_back_for_owner(space)


def reviewed(
    step: StepContext, verdict: Verdict, review: str = "", gates: tuple[GateResult, ...] = ()
) -> TaskReviewed:
    return TaskReviewed(
        objective=step.item.objective, review=review, gate_results=gates, **dict(verdict.bare())
    )
