"""Asking now for what the night would do: iterate, scout, or a whole run."""

from engine.control.activity.emit import emit
from engine.control.owner import given_text, operator, require_owner
from engine.control.work.submission import submit_request
from engine.formations.upkeep.iteration.payloads import ProjectIterationRequested
from engine.formations.upkeep.nightly.formation import why_idle
from engine.formations.upkeep.nightly.payloads import (
    MaintenanceCycleStarted,
    MaintenanceSummaryWritten,
    ProjectRunStarted,
)
from engine.formations.upkeep.scout.formation import (
    DriftAssessmentCompleted,
    DriftAssessmentRequested,
)
from stores.errors import Refused
from stores.events import Event, Throttle
from stores.store import Store
from stores.work.items import WorkItem

__all__ = [
    "DriftAssessmentCompleted",
    "MaintenanceSummaryWritten",
    "iterate",
    "run_cycle",
    "run_project",
    "scout",
]


async def iterate(
    store: Store,
    project: str,
    *,
    agent: str | None = None,
    strategic: bool = False,
    max_iterations: int | None = None,
    direction: str | None = None,
    throttle: Throttle = Throttle.FULL,
) -> WorkItem:
    """A cap or a direction makes it strategic."""
    direction = given_text(direction or "", "The direction").strip() or None
    request = ProjectIterationRequested(
        agent_provider=agent,
        strategic=bool(strategic or max_iterations or direction),
        max_iterations=max_iterations,
        strategic_prompt=direction,
    )
    return await submit_request(store, project, request, "iterate", throttle)


async def scout(store: Store, project: str, *, agent: str | None = None) -> WorkItem:
    request = DriftAssessmentRequested(agent_provider=agent)
    return await submit_request(store, project, request, "scout", Throttle.FULL)


async def run_project(store: Store, project: str, throttle: Throttle = Throttle.FULL) -> WorkItem:
    if idle := why_idle(store.registry.read().get(project)):
        raise Refused(f"{project} is left out of runs: {idle}. See `foundry registry edit --help`.")
    return await submit_request(store, project, ProjectRunStarted(), "run", throttle)


async def run_cycle(store: Store, throttle: Throttle = Throttle.FULL) -> Event:
    """Starts it. Its account comes in `maintenance_summary_written`."""
    await require_owner(store)
    store.registry.read()
    return await emit(store, MaintenanceCycleStarted.EVENT, "system", {}, throttle, operator())
