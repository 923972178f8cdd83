from pathlib import Path
from typing import Annotated

from engine.formations.routine import RoutineRequested
from stores.events import Payload
from stores.record import Omitted, Record, Timestamp


class CommitDigestStarted(RoutineRequested):
    EVENT = "commit_digest_started"


class ObservedCommit(Record):
    sha: str
    author: str
    timestamp: Timestamp
    subject: str


class ProjectCommits(Record):
    name: str
    branch: str
    commits: tuple[ObservedCommit, ...] = ()
    """Newest first."""
    unlisted: Annotated[int, Omitted] = 0
    """How many more there were."""
    error: str | None = None

    @property
    def total(self) -> int:
        return len(self.commits) + self.unlisted


class CommitsObserved(Payload):
    EVENT = "commits_observed"

    window_hours: int
    projects: tuple[ProjectCommits, ...]

    @property
    def total(self) -> int:
        return sum(project.total for project in self.projects)


class CommitSummaryCompleted(Payload):
    EVENT = "commit_summary_completed"

    markdown: str
    project_count: int
    total_commits: int


class CommitDigestCompleted(Payload):
    EVENT = "commit_digest_completed"

    success: bool
    digest_path: Path | None = None
    project_count: int
    total_commits: int
