from engine.formations.pull_requests.payloads import PullRequestOpened
from engine.formations.shared.recall import unsettled_with
from engine.landing.outcomes import LandBlocked
from stores.database import Tx
from stores.work_item import PullRequest, WorkItem


def awaits_merge(item: WorkItem) -> bool:
    return item.outcome.land_blocked == LandBlocked.AWAITING_MERGE


def awaiting_merge(tx: Tx, besides: WorkItem) -> dict[str, PullRequest]:
    """The project's open pull requests, by the workflow that made them."""
    return {
        opened.workflow: opened.pull_request
        for item, opened in unsettled_with(tx, PullRequestOpened, besides)
        if awaits_merge(item)
    }
