from engine.change.housekeeping import CleanupBranches
from engine.change.payloads import PreflightCompleted
from engine.change.stages.gates import ResolveGates
from engine.change.stages.prepare import ChooseBase
from engine.core import Observer, Outcome, StepContext
from engine.formations.formation import Formation
from engine.formations.validation.payloads import VALIDATE, ValidationCompleted, ValidationRequested
from engine.work.admission import Ticket, WorkRoot
from engine.work.settlement import will_settle
from stores.work_item import Kind, State

TICKET = Ticket(Kind.WORKFLOW, "Validate the gates")


class RouteValidationResult(Observer[PreflightCompleted]):
    name = "Route Validation Result"
    sinks_on = (PreflightCompleted,)
    needs_item = True

    def accepts(self, payload: PreflightCompleted) -> bool:
        return payload.workflow == VALIDATE.workflow

    async def run(self, payload: PreflightCompleted, step: StepContext) -> Outcome:
        done = ValidationCompleted(success=payload.required_passed, results=payload.results)
        settlement = will_settle(
            step, State.LANDED if done.success else State.FAILED, payload.tally
        )
        return Outcome(payload.tally, [done], done.success, [settlement])


VALIDATION = Formation(
    blocks=[
        ChooseBase.on(ValidationRequested),
        ResolveGates.on(ValidationRequested),
        RouteValidationResult(),
        CleanupBranches.on(ValidationCompleted),
    ],
    span_openers=[ValidationRequested],
    work_roots={ValidationRequested: WorkRoot(lambda _: TICKET)},
)
