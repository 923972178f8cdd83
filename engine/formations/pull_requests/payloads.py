from engine.formations.shared.payloads import UNKNOWN, InWorkflow
from engine.landing.outcomes import Landing
from stores.work_item import PullRequest


class PullRequestOpened(InWorkflow):
    EVENT = "pull_request_opened"

    pull_request: PullRequest
    cve: str = UNKNOWN


class PullRequestSettled(PullRequestOpened):
    EVENT = "pull_request_settled"

    merged: bool
    landing: Landing
