"""Queueing a review of each new pull request, for the projects that ask for that."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from engine.change.workspace import BRANCH_PREFIX
from engine.core.recording import record, root_envelope
from engine.core.retry import retry_commit
from engine.formations.reviews.payloads import PullRequestReviewRequested
from engine.gateways.forges import PullRequestDetail, forge_for
from engine.work import admission
from engine.work.conditions import Conditions
from engine.work.polls import Poll
from stores import times
from stores.database import Tx
from stores.events import Throttle
from stores.settings.registry import Project, Registry
from stores.store import Store
from stores.work import reviews


class NewPullRequests(Poll):
    def projects(self, tx: Tx, registry: Registry) -> Iterable[Project]:
        wanting = [it for it in registry.projects if it.review_pull_requests and not it.skip]
        reviews.watch_only(tx, [project.name for project in wanting])
        return wanting

    async def ask(self, store: Store, project: Project) -> None:
        since = await retry_commit(
            store, partial(reviews.watched_since, project=project.name, start=_asked_at(store))
        )
        forge = forge_for(project)
        for pull in await forge.open_pull_requests():
            is_ours = pull.head_ref_name.startswith(BRANCH_PREFIX) and not pull.is_cross_repository
            if pull.created_at < since or pull.is_draft or is_ours:
                continue
            if not await store.db.read(partial(reviews.is_seen, url=pull.url)):
                may_spend = await forge.can_write(pull.author)
                await retry_commit(store, partial(_take, store, project, pull, may_spend))


def _asked_at(store: Store) -> datetime:
    """No engine need have been running when the setting was switched on. Forges count seconds."""
    saved = datetime.fromtimestamp(store.registry.path.stat().st_mtime, UTC)
    return min(saved, times.now()).replace(microsecond=0)


def _take(store: Store, project: Project, pull: PullRequestDetail, may_spend: bool, tx: Tx) -> None:
    if reviews.see(tx, pull.url) and may_spend:
        request = PullRequestReviewRequested(number=pull.number, title=pull.title)
        root = record(tx, request, root_envelope(project.name, None, Throttle.FULL, ""))
        ticket = replace(request.ticket(), origin=f"a new pull request by {pull.author}")
        admission.admit(tx, root, ticket, Conditions.of(store))
