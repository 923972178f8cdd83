from typing import Annotated

from engine.change.requests import AgentRunRequested
from engine.change.verdict import Finding, Tag, Verdict
from engine.work.admission import Ticket
from stores.events import Payload
from stores.record import Omitted, Record
from stores.settings.document import Positive
from stores.text import one_line
from stores.work.change_policy import ChangePolicy
from stores.work.items import Kind

REVIEW_ONLY = ChangePolicy(workflow="review")


class PullRequestReviewRequested(AgentRunRequested):
    EVENT = "pull_request_review_requested"
    POLICY = REVIEW_ONLY

    workflow: str = REVIEW_ONLY.workflow
    number: Positive
    title: str = ""
    again: Annotated[bool, Omitted] = False
    """Even if its head has been reviewed."""

    def ticket(self) -> Ticket:
        objective = one_line(f"Review #{self.number}: {self.title}".removesuffix(": "), 200)
        return Ticket(Kind.WORKFLOW, objective, agent=self.first_agent)


class Subject(Record):
    """A pull request, as it stood when its review began."""

    number: int
    url: str
    title: str
    body: str
    head: str
    target: str
    """The tip of the branch that it is for, whose gates and instructions apply."""
    fork_point: str


class PullRequestFetched(Payload):
    EVENT = "pull_request_fetched"

    subject: Subject


class PullRequestGated(Payload):
    EVENT = "pull_request_gated"

    subject: Subject


class PullRequestReviewed(Payload):
    EVENT = "pull_request_reviewed"

    subject: Subject
    verdict: Verdict
    summary: str
    on_lines: tuple[Finding, ...]
    """Those of its findings that are on a line which the pull request adds."""

    @property
    def passed(self) -> bool:
        return self.verdict.verdict is Tag.COMPLETE


class PullRequestReviewPosted(Payload):
    EVENT = "pull_request_review_posted"

    url: str
    commit: str
    passed: bool
