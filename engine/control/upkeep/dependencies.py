"""How far behind a project is, what holds it back, and what is known to be vulnerable."""

from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

from engine.control.activity.emit import emit
from engine.control.owner import operator
from engine.control.work.tasks import NewTask, submit_task
from engine.formations.dependencies.updates import majors
from engine.formations.dependencies.updates.listing import (
    DependencyLine,
    LineTopic,
    dependency_lines,
    is_all_current,
)
from engine.formations.dependencies.updates.majors import Upgrade
from engine.formations.dependencies.updates.payloads import (
    DependencyReviewRequested,
    DependencyUpdatesClassified,
    MajorUpgradesPlanned,
)
from engine.formations.upkeep.majors.formation import caps_in_force, majors_of, upgrade_tasks
from stores import events
from stores.database import Tx
from stores.dispatch import chains, steps
from stores.dispatch.steps import StepState
from stores.errors import FoundryError, Refused
from stores.events import Event
from stores.reports.advisories import ProjectScan, Vulnerability, latest_scan
from stores.settings.registry import UpdatePolicy
from stores.store import Store
from stores.work.items import State, WorkItem

__all__ = [
    "DependencyLine",
    "DependencyView",
    "Drift",
    "LineTopic",
    "Upgrade",
    "Vulnerability",
    "dependency_view",
    "is_all_current",
    "review",
    "reviewed",
    "submit_upgrade",
]


@dataclass(frozen=True)
class Drift:
    found: DependencyUpdatesClassified
    upgrades: tuple[Upgrade, ...]
    as_of: datetime
    caps_warning: str | None = None

    @property
    def lines(self) -> list[DependencyLine]:
        return list(dependency_lines(self.found, self.upgrades))

    @property
    def warnings(self) -> list[str]:
        known = self.found.classification
        return list(filter(None, [known.trunk_warning, known.holds_warning, self.caps_warning]))


@dataclass(frozen=True)
class DependencyView:
    """From the records alone. What is None has never been looked into."""

    drift: Drift | None
    scan: ProjectScan | None
    scanned_at: datetime | None
    reviewing: bool
    fault: str | None
    """Why the last review, being newer than `drift`, came to nothing."""


async def review(store: Store, project: str, policy: UpdatePolicy | None = None) -> Event:
    """Starts it. `reviewed` has the result."""
    name = store.registry.read().get(project).name
    request = DependencyReviewRequested(policy=policy)
    return await emit(store, request.EVENT, name, request.to_json(), source=operator())


async def reviewed(store: Store, root_id: str) -> Drift:
    def read(tx: Tx) -> Drift:
        found = events.latest(tx, DependencyUpdatesClassified, root_id)
        planned = events.latest(tx, MajorUpgradesPlanned, root_id)
        if found is None or planned is None:
            raise FoundryError(_fault_of(tx, root_id) or "The review did not finish.")
        asked_at = events.get(tx, root_id).occurred_at
        return Drift(found, planned.upgrades, asked_at, planned.history_warning)

    return await store.db.read(read)


async def dependency_view(store: Store, project: str) -> DependencyView:
    def read(tx: Tx) -> tuple[Event | None, DependencyView]:
        classified = events.last_about(tx, project, DependencyUpdatesClassified.EVENT, "preview")
        asked = events.last_about(tx, project, DependencyReviewRequested.EVENT, "policy")
        chain = chains.find(tx, asked.id) if asked else None
        unanswered = chain and not (classified and classified.occurred_at >= chain.started_at)
        scan = latest_scan(tx)
        return classified, DependencyView(
            drift=None,
            scan=scan.projects.get(project) if scan else None,
            scanned_at=scan.scanned_at if scan else None,
            reviewing=bool(chain and chain.finished_at is None),
            fault=_fault_of(tx, chain.id) if chain and unanswered else None,
        )

    classified, rest = await store.db.read(read)
    return replace(rest, drift=await _as_it_stands(store, classified) if classified else None)


async def submit_upgrade(store: Store, upgrade: Upgrade) -> WorkItem:
    """As the owner's own task, so neither the policy nor the lane's caps apply."""
    tries = await store.db.read(partial(upgrade_tasks, project=upgrade.project))
    for item in filter(upgrade.is_tried_by, tries):
        if item.state.is_live or item.state in (State.PRESERVED, State.NEEDS_DECISION):
            raise Refused(f"{item.id} is this upgrade, and is {item.state}. See it under Work.")
    return await submit_task(store, NewTask(upgrade.project, upgrade.objective))


async def _as_it_stands(store: Store, classified: Event) -> Drift:
    """With the lane's decisions made afresh, since tasks may have come and gone."""
    found = DependencyUpdatesClassified.model_validate(classified.payload)
    history = await majors_of(store, classified.project, found.brief)
    landed_since = [
        item
        for item in history.history
        if item.state is State.LANDED
        and item.placed_at > classified.occurred_at
        and item.id not in history.reverted
    ]
    caps, warning = caps_in_force()
    left = (it for it in majors.plan([history], caps) if not any(map(it.is_tried_by, landed_since)))
    return Drift(found, tuple(left), classified.occurred_at, warning)


def _fault_of(tx: Tx, root_id: str) -> str | None:
    failed = (it.summary for it in steps.started_in(tx, root_id) if it.state is StepState.FAILED)
    return next(failed, None)
