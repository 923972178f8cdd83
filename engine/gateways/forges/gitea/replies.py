"""What Gitea's API answers, and the same in Foundry's words."""

from typing import Any, Literal

from engine.gateways.forges.records import (
    CheckState,
    Comment,
    CommitCheck,
    Issue,
    PipelineRun,
    PullRequestDetail,
    Review,
)
from stores.record import Record, Timestamp

_VERDICTS: dict[str, Literal["approved", "changes_requested", "commented"]] = {
    "APPROVED": "approved",
    "REQUEST_CHANGES": "changes_requested",
    "COMMENT": "commented",
}
_CHECK_STATES: dict[str, CheckState] = {
    "pending": "pending",
    "success": "success",
    "failure": "failure",
    "error": "failure",
}
_WRITING = ("write", "admin", "owner")
_CANCELLED = "Has been cancelled"
"""Gitea Actions reports a cancelled job as a failure, with this description."""


class User(Record):
    login: str = ""


class Authored(Record):
    user: User | None = None

    @property
    def author(self) -> str:
        return self.user.login if self.user else ""


class Access(Record):
    permission: str = "none"

    @property
    def writes(self) -> bool:
        return self.permission in _WRITING


class Team(Record):
    id: int
    units_map: dict[str, str]

    @property
    def writes(self) -> bool:
        return self.units_map.get("repo.code") in _WRITING


class RepositoryReply(Record):
    owner: User
    permissions: dict[str, bool]


class Label(Record):
    name: str


class IssueReply(Authored):
    number: int
    title: str
    body: str
    state: str
    html_url: str
    labels: list[Label] | None = None
    pull_request: dict[str, Any] | None = None
    created_at: Timestamp
    updated_at: Timestamp

    def as_issue(self) -> Issue:
        merged = self.pull_request and self.pull_request.get("merged")
        return Issue(
            number=self.number,
            title=self.title,
            body=self.body,
            state="MERGED" if merged else "OPEN" if self.state == "open" else "CLOSED",
            url=self.html_url,
            is_pull_request=self.pull_request is not None,
        )


class CommentReply(Authored):
    id: int
    body: str
    html_url: str
    created_at: Timestamp
    updated_at: Timestamp

    def as_comment(self) -> Comment:
        return Comment(
            id=self.id,
            author=self.author,
            body=self.body,
            created_at=self.created_at,
            edited_at=self.updated_at if self.updated_at > self.created_at else None,
            url=self.html_url,
        )


class TimelineEntry(CommentReply):
    """For a label, its body is empty if that was removed."""

    type: str
    label: Label | None = None


class LineCommentReply(CommentReply):
    path: str
    position: int
    """Its line in the new file, or 0."""
    original_position: int
    """Its line in the old file, or 0."""
    resolver: User | None = None

    @property
    def thread(self) -> str:
        """Gitea has no threads, and shows the comments on one line together."""
        return f"{self.position}:{self.original_position}:{self.path}"


class ReviewReply(Authored):
    id: int
    state: str
    body: str
    commit_id: str
    dismissed: bool
    comments_count: int
    submitted_at: Timestamp
    html_url: str

    @property
    def is_submitted(self) -> bool:
        """The list also has the reader's own draft, and requests for a review."""
        return self.state in _VERDICTS

    def as_review(self) -> Review:
        return Review(
            id=self.id,
            author=self.author,
            body=self.body,
            created_at=self.submitted_at,
            url=self.html_url,
            verdict="dismissed" if self.dismissed else _VERDICTS[self.state],
            commit=self.commit_id or None,
        )


class Branch(Record):
    label: str
    """Its name. `ref` stops being that once the branch is deleted."""
    sha: str
    repo_id: int


class PullRequestReply(Authored):
    number: int
    title: str
    body: str
    state: str
    html_url: str
    draft: bool = False
    mergeable: bool
    """Also false for a draft, and while Gitea is looking for conflicts."""
    merged: bool
    merge_commit_sha: str | None = None
    base: Branch
    head: Branch
    created_at: Timestamp

    def as_detail(self) -> PullRequestDetail:
        return PullRequestDetail(
            number=self.number,
            url=self.html_url,
            state="MERGED" if self.merged else "OPEN" if self.state == "open" else "CLOSED",
            base_ref_name=self.base.label,
            is_cross_repository=self.head.repo_id != self.base.repo_id,
            merge_commit=self.merge_commit_sha,
            title=self.title,
            body=self.body,
            author=self.author,
            created_at=self.created_at,
            head_ref_name=self.head.label,
            head_commit=self.head.sha,
            is_draft=self.draft,
            has_conflict=None if self.draft else not self.mergeable,
        )


class StatusReply(Record):
    id: int
    status: str
    context: str
    description: str
    target_url: str

    def as_check(self) -> CommitCheck:
        cancelled = self.description == _CANCELLED
        return CommitCheck(
            id=str(self.id),
            name=self.context,
            state="neutral" if cancelled else _CHECK_STATES.get(self.status, "neutral"),
            summary=self.description,
            url=self.target_url,
        )


class RunReply(Record):
    id: int
    path: str
    """The workflow's file, an `@`, and the ref that it ran for."""
    event: str
    head_sha: str
    conclusion: str = ""
    html_url: str

    def as_run(self) -> PipelineRun:
        workflow = self.path.partition("@refs/")[0]
        return PipelineRun(
            id=self.id,
            workflow=workflow,
            name=workflow,
            event=self.event,
            commit=self.head_sha,
            conclusion=self.conclusion,
            url=self.html_url,
        )


class JobReply(Record):
    id: int
    name: str
    conclusion: str = ""
    html_url: str
