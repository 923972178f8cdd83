"""GitHub's replies, as far as Foundry reads them, and each in the seam's words."""

from typing import Literal

from pydantic import AliasGenerator, ConfigDict
from pydantic.alias_generators import to_camel

from engine.gateways.forges import records
from engine.gateways.forges.records import CheckState
from stores.record import Record, Timestamp

_CHECK_STATES: dict[str | None, CheckState] = {
    None: "pending",
    "pending": "pending",
    "success": "success",
    **dict.fromkeys(["failure", "error", "timed_out", "startup_failure"], "failure"),
}


class Fields(Record):
    """From one of gh's commands, or from GraphQL. Its aliases are the fields that are asked for."""

    model_config = ConfigDict(alias_generator=AliasGenerator(validation_alias=to_camel))

    @classmethod
    def fields(cls) -> str:
        return ",".join(map(to_camel, cls.model_fields))


class User(Record):
    login: str


def _login(user: User | None) -> str:
    """An account that was deleted leaves none."""
    return user.login if user else ""


class RepositoryAccess(Fields):
    viewer_permission: str


class ViewedIssue(Fields):
    number: int
    title: str
    body: str
    state: Literal["OPEN", "CLOSED", "MERGED"]
    url: str

    def record(self) -> records.Issue:
        is_pull_request = self.url.endswith(f"/pull/{self.number}")
        return records.Issue(**dict(self), is_pull_request=is_pull_request)


class _Commit(Record):
    oid: str


class ViewedPull(Fields):
    number: int
    url: str
    state: Literal["OPEN", "CLOSED", "MERGED"]
    base_ref_name: str
    is_cross_repository: bool = False
    merge_commit: _Commit | None = None

    def record(self) -> records.PullRequestStatus:
        merge = self.merge_commit.oid if self.merge_commit else None
        return records.PullRequestStatus(**dict(self) | {"merge_commit": merge})


class ListedRun(Fields):
    database_id: int
    workflow_database_id: int
    workflow_name: str
    event: str
    head_sha: str
    status: str
    conclusion: str
    url: str

    def record(self) -> records.PipelineRun:
        return records.PipelineRun(
            id=self.database_id,
            workflow=str(self.workflow_database_id),
            name=self.workflow_name,
            event=self.event,
            commit=self.head_sha,
            conclusion=self.conclusion if self.status == "completed" else "",
            url=self.url,
        )


class Authorship(Fields):
    author: User | None
    last_edited_at: Timestamp | None


class _Numbered(Fields):
    database_id: int


class _FirstComment(Record):
    nodes: tuple[_Numbered, ...]


class _Thread(Fields):
    is_resolved: bool
    comments: _FirstComment


class _PageInfo(Fields):
    has_next_page: bool
    end_cursor: str | None


class Threads(Fields):
    nodes: tuple[_Thread, ...]
    page_info: _PageInfo

    @property
    def resolved(self) -> set[str]:
        firsts = (it for each in self.nodes if each.is_resolved for it in each.comments.nodes)
        return {str(first.database_id) for first in firsts}


# From the REST API


class Permission(Record):
    permission: str
    """`maintain` is given as `write`, and `triage` as `read`."""


class _Label(Record):
    name: str


class Issue(Record):
    number: int
    title: str
    body: str | None = None
    html_url: str
    labels: tuple[_Label, ...]
    pull_request: object = None

    def record(self) -> records.Issue:
        body, url = self.body or "", self.html_url
        return records.Issue(number=self.number, title=self.title, body=body, state="OPEN", url=url)


class IssueEvent(Record):
    event: str
    actor: User | None
    created_at: Timestamp
    label: _Label | None = None

    def labelling(self) -> records.Labelling | None:
        if self.label is None:
            return None
        return records.Labelling(
            label=self.label.name,
            user=_login(self.actor),
            at=self.created_at,
            added=self.event == "labeled",
        )


class Comment(Record):
    id: int
    user: User | None
    body: str
    created_at: Timestamp
    updated_at: Timestamp
    html_url: str

    def comment(self) -> records.Comment:
        return records.Comment(
            id=self.id,
            author=_login(self.user),
            body=self.body,
            created_at=self.created_at,
            edited_at=self.updated_at if self.updated_at > self.created_at else None,
            url=self.html_url,
        )


class ReviewComment(Comment):
    path: str
    line: int | None = None
    side: str | None = None
    in_reply_to_id: int | None = None

    def record(self, resolved: set[str]) -> records.LineComment:
        thread = str(self.in_reply_to_id or self.id)
        return records.LineComment(
            **dict(self.comment()),
            path=self.path,
            line=None if self.side == "LEFT" else self.line,
            thread=thread,
            resolved=thread in resolved,
        )


class Review(Record):
    id: int
    user: User | None
    body: str
    state: Literal["APPROVED", "CHANGES_REQUESTED", "COMMENTED", "DISMISSED", "PENDING"]
    submitted_at: Timestamp | None = None
    commit_id: str | None
    html_url: str

    def record(self) -> records.Review | None:
        if self.state == "PENDING" or self.submitted_at is None:
            return None
        return records.Review(
            id=self.id,
            author=_login(self.user),
            body=self.body,
            created_at=self.submitted_at,
            url=self.html_url,
            verdict=self.state.lower(),
            commit=self.commit_id,
        )


class _Repository(Record):
    id: int


class _Branch(Record):
    ref: str
    sha: str
    repo: _Repository | None
    """None once a fork has been deleted."""


class Pull(Record):
    number: int
    node_id: str
    html_url: str
    state: Literal["open", "closed"]
    title: str
    body: str | None
    user: User | None
    created_at: Timestamp
    merged_at: Timestamp | None
    merge_commit_sha: str | None = None
    """While it is open, that of a trial merge."""
    head: _Branch
    base: _Branch
    draft: bool = False
    mergeable: bool | None = None
    mergeable_state: str | None = None

    def record(self) -> records.PullRequestDetail:
        return records.PullRequestDetail(
            number=self.number,
            url=self.html_url,
            state="MERGED" if self.merged_at else self.state.upper(),
            base_ref_name=self.base.ref,
            is_cross_repository=self.head.repo != self.base.repo,
            merge_commit=self.merge_commit_sha if self.merged_at else None,
            title=self.title,
            body=self.body or "",
            author=_login(self.user),
            created_at=self.created_at,
            head_ref_name=self.head.ref,
            head_commit=self.head.sha,
            is_draft=self.draft,
            has_conflict=None if self.mergeable is None else not self.mergeable,
        )


class _App(Record):
    slug: str | None = None


class _Output(Record):
    title: str | None = None
    summary: str | None = None


class CheckRun(Record):
    id: int
    name: str
    conclusion: str | None
    html_url: str | None
    app: _App | None
    output: _Output

    def record(self) -> records.CommitCheck:
        return records.CommitCheck(
            id=f"check-{self.id}",
            name=self.name,
            state=_CHECK_STATES.get(self.conclusion, "neutral"),
            summary="\n".join(filter(None, [self.output.title, self.output.summary])),
            url=self.html_url or "",
            job=self.id if self.app and self.app.slug == "github-actions" else None,
        )


class Status(Record):
    id: int
    context: str
    state: str
    description: str | None
    target_url: str | None

    def record(self) -> records.CommitCheck:
        return records.CommitCheck(
            id=f"status-{self.id}",
            name=self.context,
            state=_CHECK_STATES.get(self.state, "neutral"),
            summary=self.description or "",
            url=self.target_url or "",
        )


class Job(Record):
    id: int
    name: str
    conclusion: str | None

    @property
    def failed(self) -> bool:
        return _CHECK_STATES.get(self.conclusion) == "failure"


class Run(Record):
    id: int
    workflow_id: int
    name: str | None = None
    event: str
    head_sha: str
    conclusion: str | None
    html_url: str

    def record(self) -> records.PipelineRun:
        return records.PipelineRun(
            id=self.id,
            workflow=str(self.workflow_id),
            name=self.name or "",
            event=self.event,
            commit=self.head_sha,
            conclusion=self.conclusion or "",
            url=self.html_url,
        )


class Runs(Record):
    workflow_runs: tuple[Run, ...]
