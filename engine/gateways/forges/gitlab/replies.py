"""GitLab's replies, as far as Foundry reads them, and each in the seam's words."""

from typing import Literal

from engine.gateways.forges import records
from engine.gateways.forges.records import CheckState
from stores.record import Record, Timestamp

_STILL_CHECKING = ("checking", "unchecked", "preparing")
# GitLab keeps a review, and an edit, only as a note that it writes itself.
_VERDICTS = {
    "approved this merge request": "approved",
    "unapproved this merge request": "dismissed",
    "requested changes": "changes_requested",
}
_EDITS = ("changed the description", "changed title from", "<p>changed title from")
_CHECK_STATES: dict[str, CheckState] = {
    "success": "success",
    "failed": "failure",
    **dict.fromkeys(["canceled", "canceling", "skipped", "manual"], "neutral"),
}
_CONCLUSIONS = {
    "success": "success",
    "failed": "failure",
    "canceled": "cancelled",
    "skipped": "skipped",
    "manual": "action_required",
}
_EVENTS = {
    "merge_request_event": "pull_request",
    "external": "push",
    **dict.fromkeys(["web", "api"], "workflow_dispatch"),
}


class User(Record):
    id: int
    username: str


def _username(user: User | None) -> str:
    return user.username if user else ""


class Member(Record):
    access_level: int
    state: str


class Issue(Record):
    iid: int
    title: str
    description: str | None
    state: str
    web_url: str
    author: User | None
    labels: tuple[str, ...]

    def record(self) -> records.Issue:
        return records.Issue(
            number=self.iid,
            title=self.title,
            body=self.description or "",
            state="OPEN" if self.state == "opened" else "CLOSED",
            url=self.web_url,
        )

    @property
    def written_by(self) -> str:
        return _username(self.author)


class _Label(Record):
    name: str


class LabelEvent(Record):
    user: User | None
    created_at: Timestamp
    label: _Label | None
    """None once the label has been deleted."""
    action: Literal["add", "remove"]

    def record(self) -> records.Labelling | None:
        if self.label is None:
            return None
        return records.Labelling(
            label=self.label.name,
            user=_username(self.user),
            at=self.created_at,
            added=self.action == "add",
        )


class _Position(Record):
    new_path: str
    new_line: int | None = None


class Note(Record):
    id: int
    body: str
    author: User | None
    created_at: Timestamp
    updated_at: Timestamp
    system: bool
    internal: bool = False
    resolved: bool | None = None
    position: _Position | None = None

    @property
    def is_public_comment(self) -> bool:
        """An internal note is left out, since whatever answered it would be public."""
        return not (self.system or self.internal)

    @property
    def tells_of_an_edit(self) -> bool:
        return self.system and self.body.startswith(_EDITS)

    def comment(self, page: str) -> records.Comment:
        return records.Comment(
            id=self.id,
            author=_username(self.author),
            body=self.body,
            created_at=self.created_at,
            edited_at=self.updated_at if self.updated_at > self.created_at else None,
            url=f"{page}#note_{self.id}",
        )

    def review(self, page: str) -> records.Review | None:
        verdict = _VERDICTS.get(self.body) if self.system else None
        fields = dict(self.comment(page).but(body=""))
        return records.Review(**fields, verdict=verdict) if verdict else None


class Discussion(Record):
    id: str
    notes: tuple[Note, ...]

    @property
    def position(self) -> _Position | None:
        return self.notes[0].position if self.notes else None

    def line_comments(self, page: str) -> list[records.LineComment]:
        if self.position is None:
            return []
        return [
            records.LineComment(
                **dict(note.comment(page)),
                path=self.position.new_path,
                line=self.position.new_line,
                thread=self.id,
                resolved=bool(self.notes[0].resolved),
            )
            for note in self.notes
            if note.is_public_comment
        ]


class MergeRequest(Record):
    iid: int
    web_url: str
    state: str
    title: str
    description: str | None
    author: User | None
    created_at: Timestamp
    source_branch: str
    target_branch: str
    source_project_id: int | None
    target_project_id: int
    sha: str | None
    merge_commit_sha: str | None = None
    squash_commit_sha: str | None = None
    draft: bool = False
    has_conflicts: bool = False
    detailed_merge_status: str | None = None

    def status(self) -> records.PullRequestStatus:
        # A fast-forward makes no merge commit.
        merge = self.merge_commit_sha or self.squash_commit_sha or self.sha
        return records.PullRequestStatus(
            number=self.iid,
            url=self.web_url,
            state={"merged": "MERGED", "closed": "CLOSED"}.get(self.state, "OPEN"),
            base_ref_name=self.target_branch,
            is_cross_repository=self.source_project_id != self.target_project_id,
            merge_commit=merge if self.state == "merged" else None,
        )

    def detail(self) -> records.PullRequestDetail:
        is_known = self.detailed_merge_status not in _STILL_CHECKING
        return records.PullRequestDetail(
            **dict(self.status()),
            title=self.title,
            body=self.description or "",
            author=_username(self.author),
            created_at=self.created_at,
            head_ref_name=self.source_branch,
            head_commit=self.sha or "",
            is_draft=self.draft,
            has_conflict=self.has_conflicts if is_known else None,
        )


class Version(Record):
    head_commit_sha: str
    base_commit_sha: str
    start_commit_sha: str


class FileDiff(Record):
    old_path: str
    new_path: str


class Job(Record):
    """Also a commit's status: GitLab lists its own jobs among those."""

    id: int
    name: str
    status: str
    allow_failure: bool = False
    description: str | None = None
    target_url: str | None = None

    def record(self) -> records.CommitCheck:
        state = _CHECK_STATES.get(self.status, "pending")
        return records.CommitCheck(
            id=str(self.id),
            name=self.name,
            state="neutral" if state == "failure" and self.allow_failure else state,
            summary=self.description or "",
            url=self.target_url or "",
            job=self.id,
        )


class Pipeline(Record):
    id: int
    sha: str
    status: str
    source: str
    web_url: str
    name: str | None = None

    def record(self) -> records.PipelineRun:
        return records.PipelineRun(
            id=self.id,
            # One file defines all of a project's own, so a later one stands for an earlier one.
            workflow="external" if self.source == "external" else "own",
            name=self.name or "pipeline",
            event=_EVENTS.get(self.source, self.source),
            commit=self.sha,
            conclusion=_CONCLUSIONS.get(self.status, ""),
            url=self.web_url,
        )
