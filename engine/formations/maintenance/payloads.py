from typing import Literal

from engine.change.payloads import WorkflowCompleted
from engine.change.requests import AgentRunRequested
from stores.change_policy import ChangePolicy, Stage
from stores.work_item import WorkItem

MAINTAIN = ChangePolicy(workflow="maintain", retries=3, after_green_gates=Stage.CHECK)


class ProjectMaintenanceRequested(AgentRunRequested):
    EVENT = "project_maintenance_requested"

    workflow: Literal["maintain"] = "maintain"

    def change_policy(self, item: WorkItem) -> ChangePolicy:
        return MAINTAIN


class ProjectMaintenanceCompleted(WorkflowCompleted):
    EVENT = "project_maintenance_completed"
