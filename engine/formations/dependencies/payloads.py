from typing import Annotated, Literal

from engine.formations.dependencies.brief import Brief, Update
from engine.formations.dependencies.classification import Classification
from engine.formations.dependencies.majors import Status, Upgrade
from engine.formations.dependencies.oversteps import Overstep
from stores.events import Payload
from stores.record import Omitted
from stores.settings.document import AnyCase
from stores.settings.registry import UpdatePolicy


class DependencyReviewRequested(Payload):
    EVENT = "dependency_review_requested"

    policy: Annotated[UpdatePolicy | None, AnyCase] = None
    """Instead of the project's own."""


class DependencyUpdatesClassified(Payload):
    EVENT = "dependency_updates_classified"

    phase: Literal["before", "after", "review"]
    classification: Classification
    brief: Brief
    preview: Annotated[bool, Omitted] = False
    """The brief is for a policy that the review named."""
    landed: Annotated[bool, Omitted] = False
    """Maintenance changed trunk, so the classification and the brief are of what it left."""
    applied: Annotated[tuple[Update, ...], Omitted] = ()
    """The moves that reached trunk."""
    beyond_brief: Annotated[tuple[Overstep, ...], Omitted] = ()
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
        return [each for each in self.upgrades if each.status is Status.DISPATCH]
