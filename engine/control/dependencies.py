"""How far behind a project is, what holds it back, and what is known to be vulnerable."""

from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

from engine.control.emit import emit
from engine.control.owner import operator
from engine.control.tasks import NewTask, submit_task
from engine.formations.dependencies import majors
from engine.formations.dependencies.account import Line, Topic, account, is_all_current
from engine.formations.dependencies.majors import Upgrade
from engine.formations.dependencies.payloads import (
    DependencyReviewRequested,
    DependencyUpdatesClassified,
    MajorUpgradesPlanned,
)
from engine.formations.dependencies.standing import caps_in_force, standing_of, upgrade_tasks
from stores import chains, events, steps
from stores.advisories import Finding, ProjectScan, latest_scan
from stores.database import Tx
from stores.errors import FoundryError, Refused
from stores.events import Event
from stores.settings.registry import UpdatePolicy
from stores.steps import StepState
from stores.store import Store
from stores.work_item import State, WorkItem

__all__ = [
    "Drift",
    "Finding",
    "Line",
    "Outlook",
    "Topic",
    "Upgrade",
    "is_all_current",
    "outlook",
    "review",
    "reviewed",
    "take_up",
]


@dataclass(frozen=True)
class Drift:
    found: DependencyUpdatesClassified
    upgrades: tuple[Upgrade, ...]
    as_of: datetime
    caps_warning: str | None = None

    @property
    def lines(self) -> list[Line]:
        return account(self.found, self.upgrades)

    @property
    def warnings(self) -> list[str]:
        known = self.found.classification
        return list(filter(None, [known.trunk_warning, known.holds_warning, self.caps_warning]))


@dataclass(frozen=True)
class Outlook:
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


async def outlook(store: Store, project: str) -> Outlook:
    def read(tx: Tx) -> tuple[Event | None, Outlook]:
        classified = events.last_about(tx, project, DependencyUpdatesClassified.EVENT, "preview")
        asked = events.last_about(tx, project, DependencyReviewRequested.EVENT, "policy")
        chain = chains.find(tx, asked.id) if asked else None
        unanswered = chain and not (classified and classified.occurred_at >= chain.started_at)
        scan = latest_scan(tx)
        return classified, Outlook(
            drift=None,
            scan=scan.projects.get(project) if scan else None,
            scanned_at=scan.scanned_at if scan else None,
            reviewing=bool(chain and chain.finished_at is None),
            fault=_fault_of(tx, chain.id) if chain and unanswered else None,
        )

    classified, rest = await store.db.read(read)
    return replace(rest, drift=await _as_it_stands(store, classified) if classified else None)


async def take_up(store: Store, upgrade: Upgrade) -> WorkItem:
    """As the owner's own task, so neither the policy nor the lane's caps apply."""
    tries = await store.db.read(partial(upgrade_tasks, project=upgrade.project))
    for item in filter(upgrade.is_tried_by, tries):
        if item.state.is_live or item.state in (State.PRESERVED, State.NEEDS_DECISION):
            raise Refused(f"{item.id} is this upgrade, and is {item.state}. See it under Work.")
    return await submit_task(store, NewTask(upgrade.project, upgrade.objective))


async def _as_it_stands(store: Store, classified: Event) -> Drift:
    """With the lane's decisions made afresh, since tasks may have come and gone."""
    found = DependencyUpdatesClassified.model_validate(classified.payload)
    standing = await standing_of(store, classified.project, found.brief)
    landed_since = [
        item
        for item in standing.history
        if item.state is State.LANDED
        and item.placed_at > classified.occurred_at
        and item.id not in standing.reverted
    ]
    caps, warning = caps_in_force()
    left = (
        it for it in majors.plan([standing], caps) if not any(map(it.is_tried_by, landed_since))
    )
    return Drift(found, tuple(left), classified.occurred_at, warning)


def _fault_of(tx: Tx, root_id: str) -> str | None:
    failed = (it.summary for it in steps.started_in(tx, root_id) if it.state is StepState.FAILED)
    return next(failed, None)
