from typing import Annotated

from engine.formations.shared.payloads import AgentRunRequested
from stores.events import Payload
from stores.record import Omitted

PIPELINE = "pipeline"


class PipelineCheckRequested(AgentRunRequested):
    EVENT = "pipeline_check_requested"

    workflow: str = PIPELINE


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
