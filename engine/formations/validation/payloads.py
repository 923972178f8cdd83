from typing import Literal

from engine.formations.shared.housekeeping import ReadyForTidying
from engine.formations.shared.payloads import RunRequested
from stores.runs import GateResult


class ValidationRequested(RunRequested):
    EVENT = "validation_requested"

    workflow: Literal["validate"] = "validate"


class ValidationCompleted(ReadyForTidying):
    EVENT = "validation_completed"

    success: bool
    results: tuple[GateResult, ...]

    @property
    def found_in_order(self) -> bool:
        return self.success
