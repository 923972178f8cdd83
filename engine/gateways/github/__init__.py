"""GitHub, reached through the owner's `gh` and its login."""

from engine.gateways.github.gh import GitHubError, NotSetUp, require_gh
from engine.gateways.github.hosted import GitHub
from engine.gateways.github.records import Issue, PullRequestStatus, WorkflowRun

__all__ = [
    "GitHub",
    "GitHubError",
    "Issue",
    "NotSetUp",
    "PullRequestStatus",
    "WorkflowRun",
    "require_gh",
]
