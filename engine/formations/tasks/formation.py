from dataclasses import replace

from engine.agents.prompt import load_prompt
from engine.change.charter import CheckCharter
from engine.change.ending import ending_of, report_unfinished, report_verdict
from engine.change.payloads import (
    CharterCheckCompleted,
    PreflightCompleted,
    PullRequestSettled,
    TaskReviewed,
    WorkSalvaged,
)
from engine.change.requests import REVIEWED, initiative_section
from engine.change.routing import ask
from engine.change.stages.prepare import ChooseBase
from engine.core import Observer, Outcome, StepContext
from engine.formations.formation import Formation
from engine.formations.tasks.owner import PrepareOwnersChange
from engine.formations.tasks.payloads import (
    REQUESTS,
    TASK_KINDS,
    ExecutionRequested,
    TaskRunStarted,
    request_of,
)
from engine.formations.tasks.supersede import SettleSupersededWork
from engine.landing.workspace import Workspace
from engine.work.admission import Ticket, WorkRoot
from engine.work.recall import recall
from stores.events import Event
from stores.work_item import Kind

_OBJECTIVE = load_prompt(__file__, "objective.md")


class DirectPrompt(Observer[PreflightCompleted]):
    """A task needs no assessment: its objective is the plan."""

    name = "Direct Prompt"
    sinks_on = (PreflightCompleted,)
    needs_item = True

    def accepts(self, payload: PreflightCompleted) -> bool:
        return payload.workflow == REVIEWED.workflow

    async def run(self, payload: PreflightCompleted, step: StepContext) -> Outcome:
        request = await step.read(lambda tx: request_of(tx, step.item))
        assert isinstance(request, ExecutionRequested), "no other request is given a charter check"
        plan = _OBJECTIVE.render(request=request, initiative=initiative_section(request.initiative))
        started = TaskRunStarted(objective=step.item.objective)
        return Outcome("the objective is the plan", [started, ask(REVIEWED, plan.strip())])


class FinishProposedTask(Observer[PullRequestSettled]):
    name = "Finish Proposed Task"
    sinks_on = (PullRequestSettled,)
    needs_item = True

    def accepts(self, payload: PullRequestSettled) -> bool:
        return payload.workflow == REVIEWED.workflow

    async def run(self, payload: PullRequestSettled, step: StepContext) -> Outcome:
        space, verdict = await Workspace.of(step), (await recall(step, TaskReviewed)).bare()
        landing = payload.landing
        return report_verdict(space, verdict, ending_of(landing), landing, step.item.outcome)


class ReportUnfinishedTask(Observer[WorkSalvaged | CharterCheckCompleted]):
    """A task that never reached a verdict still ends in `task_run_completed`."""

    name = "Report Unfinished Task"
    sinks_on = (WorkSalvaged, CharterCheckCompleted)
    needs_item = True

    def accepts(self, payload: WorkSalvaged | CharterCheckCompleted) -> bool:
        if isinstance(payload, WorkSalvaged):
            return payload.kind in TASK_KINDS
        return payload.workflow == REVIEWED.workflow and not payload.success

    async def run(
        self, payload: WorkSalvaged | CharterCheckCompleted, step: StepContext
    ) -> Outcome:
        if isinstance(payload, WorkSalvaged):
            return report_unfinished(step, payload.detail, payload.code)
        return report_unfinished(step, payload.guidance)


def _ticket(root: Event) -> Ticket:
    if root.event_type != ExecutionRequested.EVENT:
        return Ticket(Kind.TASK, root.payload["objective"])
    asked = ExecutionRequested.model_validate(root.payload)
    ticket = Ticket(Kind.TASK, asked.prompt, agent=asked.first_agent)
    if asked.unit:
        return replace(ticket, objective=asked.unit.heading, origin=f"bucket {asked.onto}")
    if root.source is None or root.source.cycle is None:
        return ticket
    by = f" ({asked.operator_origin})" if asked.operator_origin else ""
    origin = f"campaign {asked.campaign} cycle {asked.campaign_cycle}{by}"
    return replace(ticket, kind=Kind.CAMPAIGN_CYCLE, origin=origin, campaign=asked.campaign)


TASKS = Formation(
    blocks=[
        ChooseBase.on(*REQUESTS),
        CheckCharter.on(ExecutionRequested),
        DirectPrompt(),
        PrepareOwnersChange(),
        FinishProposedTask(),
        ReportUnfinishedTask(),
        SettleSupersededWork(),
    ],
    span_openers=REQUESTS,
    work_roots={request: WorkRoot(_ticket, independent=True) for request in REQUESTS},
)
