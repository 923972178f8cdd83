from pathlib import Path
from typing import Annotated, Literal

from engine.change.housekeeping import ReadyForTidying
from engine.change.requests import AgentRunRequested
from engine.core.payloads import Gathered, MissingChild
from engine.work.admission import Ticket
from stores.events import Payload
from stores.record import Omitted, Record
from stores.settings.registry import Actions
from stores.work.items import Kind


class MaintenanceCycleStarted(Payload):
    EVENT = "maintenance_cycle_started"


class ProjectRunStarted(AgentRunRequested):
    EVENT = "project_run_started"

    workflow: Literal["nightly"] = "nightly"

    def ticket(self) -> Ticket:
        return Ticket(Kind.MAINTENANCE, "Nightly run", agent="")

    @property
    def takes_messages(self) -> bool:
        return True


class ProjectValidationCompleted(ReadyForTidying):
    EVENT = "project_validation_completed"

    status: Literal["ok", "error", "skipped"]
    reason: str | None = None
    has_gates: bool = False
    actions: Actions = Actions()
    fast_forwarded: int = 0
    """Always 0: the work starts from the newest trunk, and the checkout is left alone."""
    sync_failure: str | None = None
    dry_run: Annotated[bool, Omitted] = False

    @property
    def found_in_order(self) -> bool:
        return self.status == "ok"


class ProjectRunCompleted(Payload):
    EVENT = "project_run_completed"

    success: bool


class MaintenanceCycleCompleted(Gathered):
    EVENT = "maintenance_cycle_completed"


class Skips(Record):
    """The cycle's gather context."""

    root_event_id: str
    skipped: dict[str, str]
    """The reason for each project."""


class MaintenanceSummaryRequested(Payload):
    EVENT = "maintenance_summary_requested"

    project_trace_ids: dict[str, str]
    item_ids: dict[str, str]
    skipped_projects: tuple[str, ...]
    skip_reasons: dict[str, str]
    missing: Annotated[tuple[MissingChild, ...], Omitted] = ()
    total_duration_ms: int
    root_event_id: str
    interrupted: bool = False
    """Always false: a cycle that loses its engine carries on under the next."""


class MaintenanceSummaryWritten(Payload):
    EVENT = "maintenance_summary_written"

    headline: str
    success: bool
    summary_path: Path | None = None
    markdown: str
    majors_to_dispatch: Annotated[int, Omitted] = 0
