from typing import Literal

from engine.change.housekeeping import CleanupBranches, ReadyForTidying
from engine.change.listening import OnOwnChange
from engine.change.payloads import PreflightCompleted
from engine.change.requests import RunRequested
from engine.change.stages.gates import ResolveGates
from engine.change.stages.prepare import ChooseBase
from engine.core import Outcome, StepContext
from engine.formations.formation import Formation
from engine.work.admission import Ticket
from engine.work.lifecycle import will_settle
from stores.work.change_policy import ChangePolicy, Preflight
from stores.work.items import Kind, State
from stores.work.runs import GateResult

VALIDATE = ChangePolicy(workflow="validate", preflight=Preflight.ONLY)


class ValidationRequested(RunRequested):
    EVENT = "validation_requested"
    POLICY = VALIDATE
    TICKET = Ticket(Kind.WORKFLOW, "Validate the gates")

    workflow: Literal["validate"] = "validate"


class ValidationCompleted(ReadyForTidying):
    EVENT = "validation_completed"

    success: bool
    results: tuple[GateResult, ...]

    @property
    def found_in_order(self) -> bool:
        return self.success


class RouteValidationResult(OnOwnChange[PreflightCompleted]):
    name = "Route Validation Result"
    policy = VALIDATE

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
    requests=[ValidationRequested],
)
