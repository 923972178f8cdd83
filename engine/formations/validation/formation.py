from engine.core import Observer, Outcome, StepContext
from engine.formations.formation import Formation
from engine.formations.shared.base import ChooseBase
from engine.formations.shared.gates import ResolveGates
from engine.formations.shared.payloads import VALIDATE, PreflightCompleted
from engine.formations.validation.housekeeping import CleanupBranches
from engine.formations.validation.payloads import ValidationCompleted, ValidationRequested
from engine.work.admission import Ticket, WorkRoot
from stores.work_item import Kind

TICKET = Ticket(Kind.WORKFLOW, "Validate the gates")


class RouteValidationResult(Observer[PreflightCompleted]):
    name = "Route Validation Result"
    sinks_on = (PreflightCompleted,)

    def accepts(self, payload: PreflightCompleted) -> bool:
        return payload.workflow == VALIDATE

    async def run(self, payload: PreflightCompleted, step: StepContext) -> Outcome:
        done = ValidationCompleted(success=payload.required_passed, results=payload.results)
        return Outcome(payload.tally, [done], success=done.success)


VALIDATION = Formation(
    blocks=[
        ChooseBase.on(ValidationRequested),
        ResolveGates.on(ValidationRequested),
        CleanupBranches(),
        RouteValidationResult(),
    ],
    span_openers=[ValidationRequested],
    work_roots={ValidationRequested: WorkRoot(lambda _: TICKET)},
)
