"""Bases for a formation's blocks that hear from the pipeline about the formation's own changes."""

from typing import ClassVar, TypeVar

from engine.change.payloads import GateVerificationCompleted
from engine.change.requests import InWorkflow
from engine.core import Observer
from stores.work.change_policy import ChangePolicy, Stage

W = TypeVar("W", bound=InWorkflow)


class OnOwnChange(Observer[W]):
    policy: ClassVar[ChangePolicy]
    needs_item = True

    def accepts(self, payload: W) -> bool:
        return payload.workflow == self.policy.workflow


class CheckOwnChange(OnOwnChange[GateVerificationCompleted]):
    """The check stage. It answers with `approve`, `turn_down` or `abandon`."""

    def accepts(self, payload: GateVerificationCompleted) -> bool:
        return super().accepts(payload) and payload.next_stage is Stage.CHECK
