"""Looking at the pull requests that items wait on, with no need of a slot or the repository."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from engine.change.following.looking import Lookout, Standing
from engine.change.following.rules import Revise
from engine.change.payloads import PullRequestOpened, PullRequestRevised
from engine.change.workspace import repository_of
from engine.core.retry import retry_commit
from engine.work import parking
from engine.work.polls import Poll
from stores import events
from stores.database import Tx
from stores.dispatch import steps
from stores.errors import FoundryError
from stores.settings.registry import Project, Registry
from stores.store import Store
from stores.work import items, pull_requests, runs
from stores.work.items import LandBlocked, PullRequest, WorkItem
from stores.work.pull_requests import Followed
from stores.work.runs import Run


@dataclass(frozen=True)
class Awaited:
    """An item that waits on a pull request, and has not been woken."""

    run: Run
    pull_request: PullRequest
    followed: Followed
    since: int
    """Tells one wait from the next."""


def awaited_by(tx: Tx, item: WorkItem) -> Awaited | None:
    step = steps.next_in(tx, item.root_event_id) if item.aside and not item.stop_requested else None
    event = step and events.get(tx, step.event_id)
    run = runs.find(tx, item.id)
    if not (step and event and run):
        return None
    if event.event_type not in (PullRequestOpened.EVENT, PullRequestRevised.EVENT):
        return None
    proposed = PullRequestOpened.model_validate(event.payload).pull_request
    return Awaited(run, proposed, pull_requests.get(tx, proposed.url), step.attempt)


class FollowPullRequests(Poll):
    longest_pause = timedelta(minutes=5)

    def projects(self, tx: Tx, registry: Registry) -> Iterable[Project]:
        for name, item in {item.project: item for item in _waiting(tx)}.items():
            if project := registry.find(name):
                yield project
            elif run := runs.find(tx, item.id):
                yield run.project

    async def ask(self, store: Store, project: Project) -> None:
        def awaited(tx: Tx) -> list[Awaited | None]:
            return [awaited_by(tx, item) for item in _waiting(tx) if item.project == project.name]

        faults = []
        for each in filter(None, await store.db.read(awaited)):
            try:
                standing = await _look(store, project, each)
            except FoundryError as error:
                faults.append(error)
                standing = Standing(each.pull_request, each.followed, unreadable=str(error))
            await retry_commit(store, partial(_record, each, standing))
        if faults:
            raise faults[0]


def _waiting(tx: Tx) -> list[WorkItem]:
    aside = (item for item in items.occupying(tx) if item.aside)
    return [item for item in aside if item.outcome.land_blocked == LandBlocked.AWAITING_MERGE]


async def _look(store: Store, project: Project, awaited: Awaited) -> Standing | None:
    """None if there is something for its step to do."""
    run, proposed, followed = awaited.run, awaited.pull_request, awaited.followed
    lookout = Lookout(project, await repository_of(store, run), run, proposed)
    if (await lookout.forge.pull_request(proposed.number)).state != "OPEN" or followed.unposted:
        return None
    standing = await lookout.standing(followed)
    return None if isinstance(standing.move, Revise) else standing


def _record(awaited: Awaited, standing: Standing | None, tx: Tx) -> None:
    item = items.get(tx, awaited.run.item_id)
    if awaited_by(tx, item) != awaited:  # It has moved on while the forge was answering.
        return
    if standing:
        standing.note(tx, item.id)
    else:
        parking.look_again_at(tx, item)
