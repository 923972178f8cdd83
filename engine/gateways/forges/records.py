"""What a forge knows, in the same words for all of them. Anyone may have written any text here."""

from typing import Literal, TypeAlias

from stores.record import Record, Timestamp

MergeMethod: TypeAlias = Literal["merge", "squash", "rebase"]
CheckState: TypeAlias = Literal["pending", "success", "failure", "neutral"]
"""`neutral` is skipped, cancelled or awaiting a person: no change would mend it."""


class Issue(Record):
    number: int
    title: str
    body: str
    state: Literal["OPEN", "CLOSED", "MERGED"]
    url: str
    is_pull_request: bool = False
    """On GitHub and Gitea they share their numbers with issues."""


class Labelling(Record):
    label: str
    user: str
    at: Timestamp
    added: bool = True


class IssueHistory(Record):
    author: str
    labellings: tuple[Labelling, ...]
    """Oldest first."""
    edited_at: Timestamp | None = None
    """When its title or body last changed, if either has."""
    edits_are_known: bool = True
    """Otherwise `edited_at` is the last time that anything was done to it."""


class Comment(Record):
    id: int
    author: str
    body: str
    created_at: Timestamp
    edited_at: Timestamp | None = None
    url: str = ""


class LineComment(Comment):
    path: str
    line: int | None = None
    """In the new file. None if it is on a deleted line, or the forge no longer knows."""
    thread: str
    """The same for a comment and its replies."""
    resolved: bool = False


class Review(Comment):
    verdict: Literal["approved", "changes_requested", "commented", "dismissed"]
    commit: str | None = None


class PullRequestStatus(Record):
    number: int
    url: str
    state: Literal["OPEN", "CLOSED", "MERGED"]
    base_ref_name: str
    is_cross_repository: bool = False
    merge_commit: str | None = None
    """The merge commit, the squashed commit, or the last of the rebased ones."""


class PullRequestDetail(PullRequestStatus):
    title: str
    body: str
    author: str
    created_at: Timestamp
    head_ref_name: str
    head_commit: str
    is_draft: bool = False
    has_conflict: bool | None = None
    """None while the forge has yet to work it out, and in a list."""


class CommitCheck(Record):
    """A job of the forge's own CI, or a status that another service has set."""

    id: str
    """A run that is repeated has a new one."""
    name: str
    state: CheckState
    summary: str = ""
    url: str = ""
    job: int | None = None
    """The job that has its log, if the forge keeps one."""


class PipelineRun(Record):
    id: int
    workflow: str
    """Tells workflows apart, which their names need not."""
    name: str
    event: str
    """What started it, in GitHub's words: `push`, `pull_request`, `schedule` and so on."""
    commit: str
    conclusion: str
    """In GitHub's words. Empty until it has completed."""
    url: str
