from dataclasses import replace

from engine.formations.formation import Formation
from engine.formations.shared.base import ChooseBase
from engine.formations.shared.charter import CheckCharter
from engine.formations.tasks.direct_prompt import DirectPrompt
from engine.formations.tasks.finalize import FinalizeTask, FinishProposedTask, ReportUnfinishedTask
from engine.formations.tasks.owner import AcceptOwnersVerdict, PrepareOwnersChange
from engine.formations.tasks.payloads import ExecutionRequested
from engine.formations.tasks.request import REQUESTS
from engine.formations.tasks.review import ReportFailedExecution, ReviewTask
from engine.formations.tasks.supersede import SettleSupersededWork
from engine.work.admission import Ticket, WorkRoot
from stores.events import Event
from stores.work_item import Kind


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
        ReviewTask(),
        ReportFailedExecution(),
        AcceptOwnersVerdict(),
        FinalizeTask(),
        FinishProposedTask(),
        ReportUnfinishedTask(),
        SettleSupersededWork(),
    ],
    span_openers=REQUESTS,
    work_roots={request: WorkRoot(_ticket, independent=True) for request in REQUESTS},
)
