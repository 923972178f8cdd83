from typing import Annotated, Literal

from engine.change.payloads import WorkflowCompleted
from engine.change.requests import AgentRunRequested
from engine.formations.dependencies.updates.brief import Update, UpdateBrief
from engine.formations.dependencies.updates.classification import Classification
from engine.formations.dependencies.updates.majors import Upgrade, UpgradeStatus
from engine.formations.dependencies.updates.violations import Violation
from engine.work.admission import Ticket
from stores.events import Payload
from stores.record import Omitted
from stores.settings.document import AnyCase
from stores.settings.registry import UpdatePolicy
from stores.work.change_policy import ChangePolicy, Stage
from stores.work.items import Kind

MAINTAIN = ChangePolicy(workflow="maintain", retries=3, after_green_gates=Stage.CHECK)


class DependencyReviewRequested(Payload):
    EVENT = "dependency_review_requested"

    policy: Annotated[UpdatePolicy | None, AnyCase] = None
    """Instead of the project's own."""


class DependencyUpdatesClassified(Payload):
    EVENT = "dependency_updates_classified"

    phase: Literal["before", "after", "review"]
    classification: Classification
    brief: UpdateBrief
    preview: Annotated[bool, Omitted] = False
    """The brief is for a policy that the review named."""
    landed: Annotated[bool, Omitted] = False
    """Maintenance changed trunk, so the classification and the brief are of what it left."""
    applied: Annotated[tuple[Update, ...], Omitted] = ()
    """The moves that reached trunk."""
    beyond_brief: Annotated[tuple[Violation, ...], Omitted] = ()
    """In its change, whether or not that landed."""
    not_applied: Annotated[tuple[Update, ...], Omitted] = ()

    @property
    def policy_in_words(self) -> str:
        note = " (preview)" if self.preview else "" if self.brief.policy_set else " (not set)"
        return self.brief.policy + note


class MajorUpgradesPlanned(Payload):
    EVENT = "major_upgrades_planned"

    upgrades: tuple[Upgrade, ...]
    per_project_cap: int
    per_night_cap: int
    dispatch_enabled: bool
    review: bool
    history_warning: str | None = None

    @property
    def to_dispatch(self) -> list[Upgrade]:
        return [each for each in self.upgrades if each.status is UpgradeStatus.DISPATCH]


class ProjectMaintenanceRequested(AgentRunRequested):
    EVENT = "project_maintenance_requested"
    POLICY = MAINTAIN
    TICKET = Ticket(Kind.MAINTENANCE, "Update dependencies")

    workflow: Literal["maintain"] = "maintain"


class ProjectMaintenanceCompleted(WorkflowCompleted):
    EVENT = "project_maintenance_completed"
