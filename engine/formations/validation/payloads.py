from typing import Literal

from engine.formations.shared.payloads import RunRequested
from stores.events import Payload
from stores.runs import GateResult


class ValidationRequested(RunRequested):
    EVENT = "validation_requested"

    workflow: Literal["validate"] = "validate"


class ValidationCompleted(Payload):
    EVENT = "validation_completed"

    success: bool
    results: tuple[GateResult, ...]
