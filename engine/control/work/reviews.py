"""Asking for the review of a pull request."""

from dataclasses import replace

from engine.control.owner import require_owner
from engine.control.work.submission import enqueue, origin_of, require_agent, require_forge
from engine.formations.reviews.payloads import PullRequestReviewPosted, PullRequestReviewRequested
from engine.gateways.forges import ForgeRefused, ForgeUnavailable, forge_for
from stores import events
from stores.database import Tx
from stores.errors import InvalidInput, NotFound, Refused
from stores.settings.registry import Project
from stores.store import Store
from stores.work import items, reviews
from stores.work.items import ItemFilter, Section, WorkItem


async def review(
    store: Store, name: str, number: int, *, agent: str | None = None, again: bool = False
) -> WorkItem:
    """It is queued even while the forge is down."""
    await require_owner(store)
    project = store.registry.read().get(name)
    require_agent(store, project, agent)
    require_forge(store, project)
    url, title = await _look_up(project, number)
    request = PullRequestReviewRequested(
        number=number, title=title, agent_provider=agent, again=again
    )
    ticket = replace(request.ticket(), origin=origin_of("review"))

    def submit(tx: Tx) -> WorkItem:
        if other := _under_way(tx, name, number):
            raise Refused(f"{other.id} is already {other.state} to review #{number}.")
        if url:
            reviews.see(tx, url)
        return enqueue(tx, store, name, request, ticket)

    return await store.db.transaction(submit)


async def passed(store: Store, item: WorkItem) -> bool:
    posted = await store.db.read(
        lambda tx: events.latest(tx, PullRequestReviewPosted, item.root_event_id)
    )
    return posted is not None and posted.passed


async def _look_up(project: Project, number: int) -> tuple[str, str]:
    """Its address and its title, if the forge will say."""
    try:
        pull = await forge_for(project).pull_request_detail(number)
    except ForgeUnavailable:
        return "", ""
    except ForgeRefused as error:
        if error.status != 404:
            raise
        raise NotFound(
            f"{project.repo} has no pull request #{number} that Foundry can see."
        ) from None
    if pull.state != "OPEN":
        raise InvalidInput(f"Pull request #{number} is {pull.state.lower()}: {pull.url}")
    return pull.url, pull.title


def _under_way(tx: Tx, project: str, number: int) -> WorkItem | None:
    for section in (Section.RUNNING, Section.QUEUED):
        for item in items.in_section(tx, section, ItemFilter(project=project)):
            asked = events.latest(tx, PullRequestReviewRequested, item.root_event_id)
            if asked and asked.number == number:
                return item
    return None
