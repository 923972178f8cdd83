"""Deciding what follows an attempt, and making the next one."""

from collections.abc import Sequence

from engine.core import Mutator, Observer, Outcome, StepContext
from engine.formations.changes.payloads import ChangeEnded, ChangeVerified, Ending, RetryRequested
from engine.formations.shared.execution import execute, simulated
from engine.formations.shared.payloads import (
    ITERATE,
    MAINTAIN,
    OWNER,
    RELEASE,
    REMEDIATE,
    TASK,
    ExecutionCompleted,
    GateVerificationCompleted,
    PlanCompleted,
)
from engine.formations.shared.recall import recall
from engine.landing.workspace import Workspace
from stores.runs import GateResult, failures
from stores.text import counted

RETRIES = {ITERATE: 3, MAINTAIN: 3}
CHECKED_FURTHER = (MAINTAIN, RELEASE, REMEDIATE)
"""Workflows with a block of their own between green gates and `change_verified`."""
_Attempt = ExecutionCompleted | GateVerificationCompleted


class RouteGateResult(Observer[_Attempt]):
    name = "Route Gate Result"
    sinks_on = (ExecutionCompleted, GateVerificationCompleted)
    needs_item = True

    def accepts(self, payload: _Attempt) -> bool:
        if isinstance(payload, ExecutionCompleted):
            still_to_verify = payload.success
        else:
            still_to_verify = payload.required_passed and payload.workflow in CHECKED_FURTHER
        return payload.workflow not in (TASK, OWNER) and not still_to_verify

    async def run(self, payload: _Attempt, step: StepContext) -> Outcome:
        if isinstance(payload, GateVerificationCompleted):
            if payload.required_passed:
                return Outcome("passed", [ChangeVerified(workflow=payload.workflow)])
            why = f"required gate failed: {failures(payload.results)}"
            return await turn_down(step, payload.workflow, why, _gate_report(payload.results))
        if payload.needs_review and not payload.defective:
            return _ended(payload.workflow, Ending.NEEDS_REVIEW, payload.summary)
        ending = Ending.NEEDS_REVIEW if payload.needs_review else Ending.FAILED
        return await turn_down(step, payload.workflow, payload.summary, ending=ending)


async def turn_down(
    step: StepContext, workflow: str, why: str, details: str = "", ending: Ending = Ending.PRESERVED
) -> Outcome:
    """Ask for another attempt or, if the workflow has none left, end the change."""
    space, allowed = await Workspace.of(step), RETRIES.get(workflow, 0)
    used = space.run.retries
    if used >= allowed:
        if ending is Ending.PRESERVED and not space.run.has_work:
            ending = Ending.FAILED
        return _ended(
            workflow, ending, f"{why}, after {counted(used + 1, 'attempt')}" if used else why
        )
    await space.worktree.forget_commits_made()  # Foundry's own must not pass for the agent's.
    retry = RetryRequested(workflow=workflow, retry_count=used + 1, failure_context=details or why)
    # With no commit on record, a stop in mid-retry saves the worktree as it then stands.
    reopened = space.but(retries=used + 1, commit=None, commit_refusal=None)
    return Outcome(f"retry {used + 1} of {allowed}: {why}", [retry], changes=[reopened.saved])


class RetryExecution(Mutator[RetryRequested]):
    name = "Retry Execution"
    sinks_on = (RetryRequested,)
    needs_item = True

    async def run(self, payload: RetryRequested, step: StepContext) -> Outcome:
        plan = await recall(step, PlanCompleted)
        return await execute(await Workspace.of(step), plan, payload.failure_context)

    def simulate(self, payload: RetryRequested, step: StepContext) -> Outcome:
        return simulated(payload.workflow)


def _ended(workflow: str, ending: Ending, summary: str) -> Outcome:
    ended = ChangeEnded(workflow=workflow, ending=ending, summary=summary)
    return Outcome(summary, [ended], success=False)


def _gate_report(results: Sequence[GateResult]) -> str:
    return "\n\n".join(
        f"The gate {gate.name} (`{gate.command}`) exited {gate.exit_code}:\n\n{gate.output}"
        + (f"\n\nIts full output is in {', '.join(gate.logs)}" if gate.logs else "")
        for gate in results
        if gate.blocks
    )
