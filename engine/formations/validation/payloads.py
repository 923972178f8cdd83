from typing import Literal

from engine.change.housekeeping import ReadyForTidying
from engine.change.requests import RunRequested
from stores.change_policy import ChangePolicy, Preflight
from stores.runs import GateResult
from stores.work_item import WorkItem

VALIDATE = ChangePolicy(workflow="validate", preflight=Preflight.ONLY)


class ValidationRequested(RunRequested):
    EVENT = "validation_requested"

    workflow: Literal["validate"] = "validate"

    def change_policy(self, item: WorkItem) -> ChangePolicy:
        return VALIDATE


class ValidationCompleted(ReadyForTidying):
    EVENT = "validation_completed"

    success: bool
    results: tuple[GateResult, ...]

    @property
    def found_in_order(self) -> bool:
        return self.success
