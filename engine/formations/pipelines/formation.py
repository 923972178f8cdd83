import secrets
from functools import partial

from engine.agents.prompt import load_prompt
from engine.change.payloads import ChangeConcluded
from engine.change.pipeline import Ending
from engine.change.routing import ask
from engine.change.stages.prepare import choose_base
from engine.core import Mutator, Observer, Outcome, StepContext
from engine.formations.formation import Formation
from engine.formations.pipelines.checking import CheckPipeline
from engine.formations.pipelines.payloads import (
    FIX_PIPELINE,
    PipelineChecked,
    PipelineCheckRequested,
)
from engine.formations.vulnerabilities.payloads import RemediationCompleted, RemediationStarted
from engine.work.admission import Ticket, WorkRoot
from engine.work.recall import recall, unsettled_with
from engine.work.settlement import will_settle
from stores.database import Tx
from stores.text import one_line
from stores.work_item import Kind, State, WorkItem

_PLAN = load_prompt(__file__, "remediation.md")


class RemediatePipeline(Mutator[PipelineChecked]):
    name = "Remediate Pipeline"
    sinks_on = (PipelineChecked,)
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
        text = _PLAN.render(check=payload, trunk=space.project.branch, fence=fence)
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


class CompletePipelineRemediation(Observer[ChangeConcluded]):
    name = "Complete Pipeline Remediation"
    sinks_on = (ChangeConcluded,)
    needs_item = True

    def accepts(self, payload: ChangeConcluded) -> bool:
        return payload.workflow == FIX_PIPELINE.workflow

    async def run(self, payload: ChangeConcluded, step: StepContext) -> Outcome:
        concern = payload.summary if payload.ending is Ending.NEEDS_REVIEW else None
        done = RemediationCompleted(
            success=payload.success, summary=payload.summary, needs_review=concern
        )
        return Outcome(payload.summary, [done], payload.success)


def ticket_for(request: PipelineCheckRequested) -> Ticket:
    objective = "Check the pipeline, and fix it if it fails"
    return Ticket(Kind.REMEDIATION, objective, agent=request.first_agent)


PIPELINES = Formation(
    blocks=[CheckPipeline(), RemediatePipeline(), CompletePipelineRemediation()],
    span_openers=[PipelineCheckRequested],
    work_roots={
        PipelineCheckRequested: WorkRoot(
            lambda root: ticket_for(PipelineCheckRequested.model_validate(root.payload))
        )
    },
)
