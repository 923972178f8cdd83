"""GitHub, reached through the owner's `gh` and its login."""

from engine.gateways.github.client import (
    ActionsRun,
    GitHub,
    GitHubError,
    Issue,
    NotSetUp,
    PullRequestStatus,
    require_gh,
)

__all__ = [
    "ActionsRun",
    "GitHub",
    "GitHubError",
    "Issue",
    "NotSetUp",
    "PullRequestStatus",
    "require_gh",
]
