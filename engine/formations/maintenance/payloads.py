from typing import Literal

from engine.formations.changes.payloads import WorkflowCompleted
from engine.formations.shared.payloads import AgentRunRequested


class ProjectMaintenanceRequested(AgentRunRequested):
    EVENT = "project_maintenance_requested"

    workflow: Literal["maintain"] = "maintain"


class ProjectMaintenanceCompleted(WorkflowCompleted):
    EVENT = "project_maintenance_completed"
