"""Gitea and Forgejo, through the API that they share."""

import asyncio
import re
from collections.abc import Sequence
from datetime import timedelta
from http import HTTPStatus
from pathlib import Path
from urllib.parse import quote, unquote

from engine.gateways.forges.api import joined_logs
from engine.gateways.forges.errors import ForgeRefused, ForgeUnavailable, NotSetUp
from engine.gateways.forges.forge import Forge
from engine.gateways.forges.gitea.replies import (
    Access,
    CommentReply,
    IssueReply,
    JobReply,
    LineCommentReply,
    PullRequestReply,
    RepositoryReply,
    ReviewReply,
    RunReply,
    StatusReply,
    Team,
    TimelineEntry,
    User,
)
from engine.gateways.forges.http import HttpApi
from engine.gateways.forges.posts import LinePost, marker_in
from engine.gateways.forges.records import (
    CheckState,
    Comment,
    CommitCheck,
    Issue,
    IssueHistory,
    Labelling,
    LineComment,
    MergeMethod,
    PipelineRun,
    PullRequestDetail,
    PullRequestStatus,
    Review,
)
from engine.gateways.processes import Processes
from stores.record import Json, Record
from stores.settings.registry import Project

_LONGEST_PAGE = 50
_CLOCK_STEP = timedelta(seconds=1)
_TIME_OF_LINE = re.compile(r"^\d{4}-\d\d-\d\dT\S+Z ", re.MULTILINE)
_JOB_PAGE = re.compile(r"/actions/runs/\d+/jobs/\d+$")


class _Runs(Record):
    workflow_runs: list[RunReply] | None = None


class _Jobs(Record):
    jobs: list[JobReply] | None = None


class Gitea(Forge):
    name = "Gitea"
    workflow_paths = (".gitea/workflows", ".forgejo/workflows", ".github/workflows")

    def __init__(self, project: Project) -> None:
        site, page = str(project.forge_url), {"limit": _LONGEST_PAGE}
        self._api = HttpApi(site, "api/v1", project.token_variable, page)
        self._repo = f"repos/{quote(project.repo)}"
        self._trunk = project.branch

    # People

    async def login(self) -> str:
        return (await self._api.get(User, "user")).login

    async def permission(self) -> str:
        if (found := await self._api.find(RepositoryReply, self._repo)) is None:
            raise self._api.lacks(unquote(self._repo.removeprefix("repos/")))
        granted = found.permissions
        return "admin" if granted.get("admin") else "write" if granted.get("push") else "read"

    async def can_write(self, user: str) -> bool:
        """Outside an organisation, those who can be assigned work are those who can write.

        The permission that Gitea gives for a user leaves out what their teams may do.
        """
        assignable = await self._api.get(list[User], f"{self._repo}/assignees")
        if user.lower() not in {each.login.lower() for each in assignable}:
            return False
        owner = (await self._api.get(RepositoryReply, self._repo)).owner.login
        if await self._api.find(User, f"orgs/{owner}") is None:
            return True
        teams = await self._api.get(list[Team], f"{self._repo}/teams")
        if all(team.writes for team in teams):
            return True
        name, refused = quote(user, safe=""), False
        memberships = [f"teams/{team.id}/members/{name}" for team in teams if team.writes]
        for path in [*memberships, f"{self._repo}/collaborators/{name}/permission"]:
            try:
                found = await self._api.find(Access, path)
            except ForgeRefused:
                refused = True
            else:
                if found and (path in memberships or found.writes):
                    return True
        if refused:
            fix = f"Use the token of an owner of {owner}."
            raise NotSetUp(f"{self._api.site} does not say whether {user} may write", fix)
        return False

    # Issues

    async def issue(self, number: int) -> Issue:
        return (await self._api.get(IssueReply, f"{self._repo}/issues/{number}")).as_issue()

    async def labelled_issues(self, label: str) -> list[Issue]:
        """Asked for a label that does not exist, Gitea lists every issue."""
        only = {} if "," in label else {"labels": label}
        found = await self._api.pages(
            IssueReply, f"{self._repo}/issues", None, state="open", type="issues", **only
        )
        wanted = label.casefold()
        labelled = (it for it in found if wanted in (of.name.casefold() for of in it.labels or ()))
        return sorted((it.as_issue() for it in labelled), key=lambda it: it.number)

    async def issue_history(self, number: int) -> IssueHistory:
        """The API does not say when a body was edited, so anything done to an issue counts."""
        path = f"{self._repo}/issues/{number}"
        # Without a page, it gives them all. With one, its total is only that page's.
        entries = await self._api.get(list[TimelineEntry], f"{path}/timeline")
        issue = await self._api.get(IssueReply, path)
        labellings = tuple(
            Labelling(label=it.label.name, user=it.author, at=it.created_at, added=bool(it.body))
            for it in entries
            if it.type == "label" and it.label
        )
        touched = issue.updated_at
        if labellings and touched - labellings[-1].at <= _CLOCK_STEP:
            touched = labellings[-1].at
        edited_at = touched if touched > issue.created_at else None
        return IssueHistory(
            author=issue.author, labellings=labellings, edited_at=edited_at, edits_are_known=False
        )

    async def issue_comments(self, number: int) -> list[Comment]:
        found = await self._api.get(list[CommentReply], f"{self._repo}/issues/{number}/comments")
        return [each.as_comment() for each in found]

    async def close_issue(self, number: int) -> None:
        await self._api.send("PATCH", f"{self._repo}/issues/{number}", {"state": "closed"})

    async def _add_issue_comment(self, number: int, body: str) -> None:
        await self._api.send("POST", f"{self._repo}/issues/{number}/comments", {"body": body})

    # Pull requests

    async def pull_request(self, number: int) -> PullRequestStatus:
        return await self.pull_request_detail(number)

    async def pull_request_detail(self, number: int) -> PullRequestDetail:
        return (await self._api.get(PullRequestReply, f"{self._repo}/pulls/{number}")).as_detail()

    async def pull_request_from(self, branch: str) -> PullRequestStatus | None:
        """Asked by its branches, Gitea gives the first that it finds, which may be an old one."""
        for pull in reversed(await self.open_pull_requests()):
            if pull.head_ref_name == branch and not pull.is_cross_repository:
                return pull
        path = f"{self._repo}/pulls/{quote(self._trunk, safe='')}/{quote(branch)}"
        found = await self._api.find(PullRequestReply, path)
        return found.as_detail() if found else None

    async def open_pull_requests(self) -> list[PullRequestDetail]:
        found = await self._api.pages(PullRequestReply, f"{self._repo}/pulls", state="open")
        listed = (each.as_detail().but(has_conflict=None) for each in found)
        return sorted(listed, key=lambda it: it.number)

    async def merge_when_green(self, number: int, commit: str, method: MergeMethod) -> None:
        """One that is green is merged at once, since a merge scheduled then may never be made."""
        # Gitea compares `head_commit_id` only for a merge that it makes at once.
        if (await self.pull_request_detail(number)).head_commit != commit:
            raise ForgeRefused(f"#{number} has moved on from {commit[:12]}")
        path, asked = f"{self._repo}/pulls/{number}/merge", {"Do": method, "head_commit_id": commit}
        try:
            if all(check.state in ("success", "neutral") for check in await self.checks(commit)):
                return await self._api.send("POST", path, asked)
        except ForgeRefused as refusal:
            if refusal.status != HTTPStatus.METHOD_NOT_ALLOWED:  # It may lack an approval.
                raise
        try:
            await self._api.send("POST", path, asked | {"merge_when_checks_succeed": True})
        except ForgeRefused as refusal:
            if "try again later" in str(refusal):  # After any push, to its branch or to trunk.
                raise ForgeUnavailable(f"#{number} is still being checked for conflicts") from None
            if "already scheduled" not in str(refusal):
                raise

    async def _add_pull_request(
        self, processes: Processes, *, head: str, base: str, title: str, body: Path
    ) -> None:
        text = await asyncio.to_thread(body.read_text, "utf-8")
        asked = {"head": head, "base": base, "title": title, "body": text}
        await self._api.send("POST", f"{self._repo}/pulls", asked)

    # Reviews

    async def pull_request_comments(self, number: int) -> list[Comment]:
        return await self.issue_comments(number)

    async def reviews(self, number: int) -> list[Review]:
        return [each.as_review() for each in await self._reviews(number) if each.is_submitted]

    async def line_comments(self, number: int) -> list[LineComment]:
        found = []
        for review in await self._reviews(number):
            comments = await self._comments_in(number, review) if review.is_submitted else []
            resolved = {each.thread for each in comments if each.resolver}
            found += [
                LineComment(
                    **dict(each.as_comment()),
                    path=each.path,
                    line=each.position or None,
                    thread=each.thread,
                    resolved=each.thread in resolved,
                )
                for each in comments
            ]
        return sorted(found, key=lambda it: it.id)

    async def _reviews(self, number: int) -> list[ReviewReply]:
        """Without a page it gives them all. With one, its total counts others' drafts too."""
        return await self._api.get(list[ReviewReply], f"{self._repo}/pulls/{number}/reviews")

    async def _comments_in(self, number: int, review: ReviewReply) -> list[LineCommentReply]:
        path = f"{self._repo}/pulls/{number}/reviews/{review.id}/comments"
        return await self._api.get(list[LineCommentReply], path) if review.comments_count else []

    async def _add_pull_request_comment(self, number: int, body: str) -> None:
        await self._add_issue_comment(number, body)

    async def _add_reply(self, number: int, to: LineComment, body: str) -> None:
        new, old, _ = to.thread.split(":", 2)
        reply = {"path": to.path, "new_position": int(new), "old_position": int(old), "body": body}
        await self._add_review(number, {"comments": [reply]})

    async def _add_line_comments(self, number: int, commit: str, posts: Sequence[LinePost]) -> None:
        lines = [{"path": it.path, "new_position": it.line, "body": it.post.body} for it in posts]
        await self._add_review(number, {"commit_id": commit, "comments": lines})

    async def _add_review(self, number: int, review: Json) -> None:
        """Gitea adds it to the account's draft, and submits that: a person's, or one cut short."""
        path = f"{self._repo}/pulls/{number}/reviews"
        for draft in (each for each in await self._reviews(number) if each.state == "PENDING"):
            if draft.author != await self.login():
                continue
            if not all(marker_in(each.body) for each in await self._comments_in(number, draft)):
                raise ForgeUnavailable(f"{draft.author} has yet to submit a review of #{number}")
            await self._api.send("DELETE", f"{path}/{draft.id}", {})
        await self._api.send("POST", path, {"event": "COMMENT", **review})

    # Checks

    async def checks(self, commit: str) -> list[CommitCheck]:
        """The combined status would do, but that its total is only that of the page."""
        found = await self._api.pages(StatusReply, f"{self._repo}/statuses/{commit}")
        latest = {each.context: each for each in sorted(found, key=lambda it: it.id)}
        return [each.as_check() for each in latest.values()]

    async def check_log(self, check: CommitCheck) -> str | None:
        """A status names its job only by its page, and only an owner may list the jobs."""
        if not (page := _JOB_PAGE.search(check.url)):
            return None
        try:
            runs = await self._runs(status="failure")
        except ForgeRefused:
            return None
        for run in (it for it in runs if it.html_url.endswith(page[0].partition("/jobs")[0])):
            for job in (it for it in await self._jobs(run.id) if it.html_url.endswith(page[0])):
                return await self._log_of(job)
        return None

    async def set_status(self, commit: str, name: str, state: CheckState, summary: str) -> None:
        word = "warning" if state == "neutral" else state
        status = {"context": name, "state": word, "description": summary}
        await self._api.send("POST", f"{self._repo}/statuses/{commit}", status)

    async def runs(self, branch_or_tag: str) -> list[PipelineRun]:
        """Gitea can be asked for a branch's, and not for a tag's."""
        found = await self._runs(branch=branch_or_tag) or [
            run for run in await self._runs() if run.path.endswith(f"@refs/tags/{branch_or_tag}")
        ]
        return [run.as_run() for run in found]

    async def failure_log(self, run_id: int) -> str | None:
        failed = (job for job in await self._jobs(run_id) if job.conclusion == "failure")
        return joined_logs([(job.name, await self._log_of(job)) for job in failed])

    async def _log_of(self, job: JobReply) -> str | None:
        return await self._api.log(f"{self._repo}/actions/jobs/{job.id}/logs", _TIME_OF_LINE)

    async def _runs(self, **only: str) -> list[RunReply]:
        """The newest first. There is no such list where Actions is switched off."""
        path = f"{self._repo}/actions/runs"
        found = await self._api.find(_Runs, path, page=1, limit=_LONGEST_PAGE, **only)
        return (found and found.workflow_runs) or []

    async def _jobs(self, run_id: int) -> list[JobReply]:
        return (await self._api.get(_Jobs, f"{self._repo}/actions/runs/{run_id}/jobs")).jobs or []
