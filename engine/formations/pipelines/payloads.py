from typing import Annotated

from engine.change.requests import AgentRunRequested
from stores.change_policy import ChangePolicy
from stores.events import Payload
from stores.record import Omitted
from stores.work_item import WorkItem

FIX_PIPELINE = ChangePolicy(workflow="pipeline")


class PipelineCheckRequested(AgentRunRequested):
    EVENT = "pipeline_check_requested"

    workflow: str = FIX_PIPELINE.workflow

    def change_policy(self, item: WorkItem) -> ChangePolicy:
        return FIX_PIPELINE


class PipelineChecked(Payload):
    EVENT = "pipeline_checked"

    passing: bool
    conclusion: str
    run_id: int | None = None
    run_name: str | None = None
    run_url: str | None = None
    commit: str | None = None
    failure_logs: str | None = None
    broken: Annotated[bool, Omitted] = False
    """It failed in a way that a change might mend."""
