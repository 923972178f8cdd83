from engine.change.housekeeping import CleanupBranches
from engine.formations.formation import Formation
from engine.formations.nightly.cycle import FanOutMaintenance, RequestSummary
from engine.formations.nightly.payloads import (
    MaintenanceCycleStarted,
    MaintenanceSummaryRequested,
    ProjectRunStarted,
    ProjectValidationCompleted,
)
from engine.formations.nightly.project_run import (
    CompleteProjectRun,
    RouteProjectWorkflow,
    ValidateProject,
)
from engine.formations.nightly.summary import GenerateSummary
from engine.work.admission import Ticket, WorkRoot
from stores.work_item import Kind

TICKET = Ticket(Kind.MAINTENANCE, "Nightly run", agent="")

NIGHTLY = Formation(
    blocks=[
        FanOutMaintenance(),
        ValidateProject(),
        CleanupBranches.on(ProjectValidationCompleted),
        RouteProjectWorkflow(),
        CompleteProjectRun(),
        RequestSummary(),
        GenerateSummary(),
    ],
    span_openers=[MaintenanceCycleStarted, ProjectRunStarted, MaintenanceSummaryRequested],
    work_roots={ProjectRunStarted: WorkRoot(lambda _: TICKET)},
)
