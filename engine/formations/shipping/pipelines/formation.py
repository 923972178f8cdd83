import secrets
from functools import partial
from typing import Annotated

from engine.agents.prompt import load_prompt
from engine.change.listening import OnOwnChange
from engine.change.payloads import ChangeConcluded
from engine.change.requests import AgentRunRequested
from engine.change.routing import ask
from engine.change.stages.prepare import choose_base
from engine.core import Mutator, Observer, Outcome, StepContext, Wait
from engine.formations.dependencies.vulnerabilities.payloads import (
    RemediationCompleted,
    RemediationStarted,
)
from engine.formations.formation import Formation
from engine.formations.shipping.pipelines import result
from engine.formations.shipping.pipelines.result import PipelineResult, relevant, result_of
from engine.gateways.forges import Forge, ForgeError, ForgeUnavailable, forge_for
from engine.work.admission import Ticket
from engine.work.lifecycle import will_settle
from engine.work.recall import recall, unsettled_with
from stores.database import Tx
from stores.events import Payload
from stores.record import Omitted
from stores.text import one_line
from stores.work.change_policy import ChangePolicy
from stores.work.items import Kind, State, WorkItem

FIX_PIPELINE = ChangePolicy(workflow="pipeline")
_PLAN = load_prompt(__file__, "remediation.md")


class PipelineCheckRequested(AgentRunRequested):
    EVENT = "pipeline_check_requested"
    POLICY = FIX_PIPELINE
    TICKET = Ticket(Kind.REMEDIATION, "Check the pipeline, and fix it if it fails")

    workflow: str = FIX_PIPELINE.workflow


class PipelineChecked(Payload):
    EVENT = "pipeline_checked"

    passing: bool
    conclusion: str
    run_id: int | None = None
    run_name: str | None = None
    run_url: str | None = None
    commit: str | None = None
    failure_logs: str | None = None
    broken: Annotated[bool, Omitted] = False
    """It failed in a way that a change might mend."""


class CheckPipeline(Observer[PipelineCheckRequested]):
    """Judges the newest commit of trunk that has any run."""

    name = "Check Pipeline"

    async def run(self, payload: PipelineCheckRequested, step: StepContext) -> Outcome | Wait:
        project = step.store.registry.current().get(step.event.project)
        forge, later = forge_for(project), step.next_look(result.LONGEST_PAUSE)
        in_time = step.waited < result.LONGEST_WAIT
        try:
            runs = relevant(await forge.runs(project.branch))
        except ForgeUnavailable as error:
            if not (in_time or error.until):
                raise
            return Wait(f"watching the pipeline (cannot check: {error})", error.until or later)
        found = result_of(runs[0].commit if runs else "", runs)
        if found.conclusion == result.IN_PROGRESS and in_time:
            return Wait(f"watching {found}", later)
        checked, summary = await _report(forge, found), f"on {project.branch}, {found}"
        state = State.LANDED if checked.passing or checked.broken else State.FAILED
        return Outcome(summary, [checked], checked.passing, [will_settle(step, state, summary)])


async def _report(forge: Forge, found: PipelineResult) -> PipelineChecked:
    run, passing = found.run, found.conclusion == result.SUCCESS
    checked = PipelineChecked(passing=passing, conclusion=found.conclusion, broken=found.is_broken)
    if run is None:
        return checked
    return checked.but(
        run_id=run.id,
        run_name=run.name,
        run_url=run.url,
        commit=run.commit,
        failure_logs=await _log(forge, run.id) if found.is_broken else None,
    )


async def _log(forge: Forge, run_id: int) -> str:
    try:
        return await forge.failure_log(run_id) or f"There is no log: {forge.name}'s is empty."
    except ForgeError as error:  # Logs expire, and a workflow that does not parse has none.
        return f"There is no log: {error}"


class RemediatePipeline(Mutator[PipelineChecked]):
    name = "Remediate Pipeline"
    needs_item = True

    def accepts(self, payload: PipelineChecked) -> bool:
        return payload.broken

    async def run(self, payload: PipelineChecked, step: StepContext) -> Outcome:
        if other := await step.read(partial(_earlier_fix, item=step.item, run_id=payload.run_id)):
            why = f"{other.id} already has a fix for this run, and is {other.state}"
            done = RemediationCompleted(success=False, summary=why)
            return Outcome(why, [done], False, [will_settle(step, State.CANCELLED, why)])
        space = await choose_base(step, await recall(step, PipelineCheckRequested))
        fence = f"=== log {secrets.token_hex(8)} ==="
        forge, trunk = forge_for(space.project), space.project.branch
        text = _PLAN.render(check=payload, trunk=trunk, fence=fence, forge=forge)
        plan = ask(FIX_PIPELINE, text, one_line(f"Fix the {payload.run_name} workflow"))
        return Outcome(str(plan.title), [RemediationStarted(), plan], changes=[space.saved])

    def simulate(self, payload: PipelineChecked, step: StepContext) -> Outcome:
        done = RemediationCompleted(success=True, summary="would have an agent fix it")
        return Outcome(done.summary, [RemediationStarted(), done])


def _earlier_fix(tx: Tx, item: WorkItem, run_id: int | None) -> WorkItem | None:
    for other, checked in unsettled_with(tx, PipelineChecked, besides=item):
        if checked.run_id == run_id and other.outcome.preservation_ref:
            return other
    return None


class CompletePipelineRemediation(OnOwnChange[ChangeConcluded]):
    name = "Complete Pipeline Remediation"
    policy = FIX_PIPELINE

    async def run(self, payload: ChangeConcluded, step: StepContext) -> Outcome:
        return Outcome(payload.summary, [RemediationCompleted.of(payload)], payload.success)


PIPELINES = Formation(
    blocks=[CheckPipeline(), RemediatePipeline(), CompletePipelineRemediation()],
    requests=[PipelineCheckRequested],
)
