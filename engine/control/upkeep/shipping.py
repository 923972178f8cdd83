"""Asking for a release, or for a look at the pipeline."""

from engine.control.work.submission import require_forge, submit_request
from engine.formations.shipping.pipelines.formation import PipelineCheckRequested
from engine.formations.shipping.releases.payloads import ReleaseRequested
from engine.formations.shipping.releases.tagging import require_permission
from engine.formations.shipping.releases.versions import Bump
from stores.events import Throttle
from stores.store import Store
from stores.work.items import WorkItem

__all__ = ["Bump", "check_pipeline", "release"]


async def release(
    store: Store,
    project: str,
    bump: Bump | None = None,
    *,
    agent: str | None = None,
    throttle: Throttle = Throttle.FULL,
) -> WorkItem:
    require_permission(store.registry.read().get(project))
    request = ReleaseRequested(bump=bump, agent_provider=agent)
    return await submit_request(store, project, request, "release", throttle)


async def check_pipeline(
    store: Store, project: str, *, agent: str | None = None, throttle: Throttle = Throttle.FULL
) -> WorkItem:
    require_forge(store, store.registry.read().get(project))
    request = PipelineCheckRequested(agent_provider=agent)
    return await submit_request(store, project, request, "pipeline", throttle)
