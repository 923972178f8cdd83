import asyncio
import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from engine.gateways.forges.api import joined_logs
from engine.gateways.forges.errors import ForgeRefused
from engine.gateways.forges.forge import Forge
from engine.gateways.forges.gitlab import replies
from engine.gateways.forges.gitlab.replies import Discussion, MergeRequest, Note
from engine.gateways.forges.http import HttpApi
from engine.gateways.forges.posts import LinePost
from engine.gateways.forges.records import (
    CheckState,
    Comment,
    CommitCheck,
    Issue,
    IssueHistory,
    LineComment,
    MergeMethod,
    PipelineRun,
    PullRequestDetail,
    PullRequestStatus,
    Review,
)
from engine.gateways.processes import Processes
from stores.settings.registry import Project
from stores.text import shorten

_DEVELOPER = 30
_ROLES = {_DEVELOPER: "developer", 40: "maintainer", 50: "owner"}
_STATES = {"pending": "running", "success": "success", "failure": "failed", "neutral": "canceled"}
_OLDEST_FIRST = {"order_by": "created_at", "sort": "asc"}
_SECTION = re.compile(r"section_(start|end):\d+:[\w.-]+(\[\S*\])?\r")
_LONGEST_LINE = 255


class GitLab(Forge):
    name = "GitLab"
    workflow_paths = (".gitlab-ci.yml",)
    tag_triggers = "script|include|trigger"  # A job runs for a tag unless it says otherwise.

    def __init__(self, project: Project) -> None:
        site = str(project.forge_url)
        self._api = HttpApi(site, "api/v4", project.token_variable, {"per_page": 100})
        self._repo, self._pages = project.repo, f"{site}/{project.repo}/-"
        self._root = f"projects/{quote(project.repo, safe='')}"

    async def login(self) -> str:
        return (await self._api.get(replies.User, "user")).username

    async def permission(self) -> str:
        if await self._api.find(object, self._root) is None:
            raise self._api.lacks(self._repo)
        return _ROLES.get(await self._access_level(await self.login()), "read")

    async def can_write(self, user: str) -> bool:
        return bool(user) and await self._access_level(user) >= _DEVELOPER

    async def _access_level(self, user: str) -> int:
        for found in await self._api.get(list[replies.User], "users", username=user):
            member = await self._api.find(replies.Member, f"{self._root}/members/all/{found.id}")
            if member and member.state == "active" and found.username.lower() == user.lower():
                return member.access_level
        return 0

    async def issue(self, number: int) -> Issue:
        return (await self._api.get(replies.Issue, self._issue(number))).record()

    async def labelled_issues(self, label: str) -> list[Issue]:
        query = {"labels": label, "state": "opened", **_OLDEST_FIRST}
        found = await self._api.pages(replies.Issue, f"{self._root}/issues", None, **query)
        # GitLab gives `Any`, `None` and a comma meanings of their own.
        return [it.record() for it in found if label.lower() in map(str.lower, it.labels)]

    async def issue_history(self, number: int) -> IssueHistory:
        path = self._issue(number)
        events = await self._api.pages(replies.LabelEvent, f"{path}/resource_label_events")
        labellings = filter(None, (event.record() for event in events))
        edits = [note.updated_at for note in await self._notes(path) if note.tells_of_an_edit]
        return IssueHistory(
            author=(await self._api.get(replies.Issue, path)).written_by,
            labellings=tuple(sorted(labellings, key=lambda it: it.at)),
            edited_at=max(edits, default=None),
        )

    async def issue_comments(self, number: int) -> list[Comment]:
        notes, page = await self._notes(self._issue(number)), f"{self._pages}/issues/{number}"
        return [note.comment(page) for note in notes if note.is_public_comment]

    async def close_issue(self, number: int) -> None:
        await self._api.send("PUT", self._issue(number), {"state_event": "close"})

    async def pull_request(self, number: int) -> PullRequestStatus:
        return (await self._api.get(MergeRequest, self._request(number))).status()

    async def pull_request_detail(self, number: int) -> PullRequestDetail:
        return (await self._api.get(MergeRequest, self._request(number))).detail()

    async def pull_request_from(self, branch: str) -> PullRequestStatus | None:
        found = [each.status() for each in await self._requests(source_branch=branch, state="all")]
        return next((one for one in reversed(found) if not one.is_cross_repository), None)

    async def open_pull_requests(self) -> list[PullRequestDetail]:
        return [it.detail().but(has_conflict=None) for it in await self._requests(state="opened")]

    def head_ref(self, number: int) -> str:
        return f"refs/merge-requests/{number}/head"

    async def merge_when_green(self, number: int, commit: str, method: MergeMethod) -> None:
        """Whether it is rebased is the project's setting. The flag has had both these names."""
        when = {"auto_merge": True, "merge_when_pipeline_succeeds": True}
        if (await self.pull_request(number)).state != "MERGED":
            asked = {"sha": commit, "squash": method == "squash", **when}
            await self._api.send("PUT", f"{self._request(number)}/merge", asked)

    async def pull_request_comments(self, number: int) -> list[Comment]:
        unplaced = (each for each in await self._discussions(number) if each.position is None)
        notes = sorted((note for each in unplaced for note in each.notes), key=lambda it: it.id)
        return [note.comment(self._page(number)) for note in notes if note.is_public_comment]

    async def reviews(self, number: int) -> list[Review]:
        notes = await self._notes(self._request(number))
        return list(filter(None, (note.review(self._page(number)) for note in notes)))

    async def line_comments(self, number: int) -> list[LineComment]:
        threads = (it.line_comments(self._page(number)) for it in await self._discussions(number))
        return sorted((comment for thread in threads for comment in thread), key=lambda it: it.id)

    async def checks(self, commit: str) -> list[CommitCheck]:
        path = f"{self._root}/repository/commits/{commit}/statuses"
        jobs = sorted(await self._api.pages(replies.Job, path), key=lambda job: job.id)
        return list({job.name: job.record() for job in jobs}.values())

    async def check_log(self, check: CommitCheck) -> str | None:
        return await self._job_log(check.job) if check.job else None

    async def set_status(self, commit: str, name: str, state: CheckState, summary: str) -> None:
        status = {
            "name": name,
            "state": _STATES[state],
            "description": shorten(summary, _LONGEST_LINE),
        }
        try:
            await self._api.send("POST", f"{self._root}/statuses/{commit}", status)
        except ForgeRefused as error:  # As it does when a running status is set to running.
            if state != "pending" or "Cannot transition status" not in str(error):
                raise

    async def runs(self, branch_or_tag: str) -> list[PipelineRun]:
        found: dict[int, replies.Pipeline] = {}
        for source in ({}, {"source": "push"}):  # A schedule can crowd out those of pushes.
            query = {"ref": branch_or_tag, "per_page": 100, **source}
            page = await self._api.get(list[replies.Pipeline], f"{self._root}/pipelines", **query)
            found |= {pipeline.id: pipeline for pipeline in page}
        return [found[newest].record() for newest in sorted(found, reverse=True)]

    async def failure_log(self, run_id: int) -> str | None:
        jobs = await self._api.pages(replies.Job, f"{self._root}/pipelines/{run_id}/jobs")
        failed = [job for job in jobs if job.record().state == "failure"]
        return joined_logs([(job.name, await self._job_log(job.id)) for job in failed])

    async def _job_log(self, job: int) -> str | None:
        return await self._api.log(f"{self._root}/jobs/{job}/trace", without=_SECTION)

    async def _add_issue_comment(self, number: int, body: str) -> None:
        await self._api.send("POST", f"{self._issue(number)}/notes", {"body": body})

    async def _add_pull_request(
        self, processes: Processes, *, head: str, base: str, title: str, body: Path
    ) -> None:
        request = {
            "source_branch": head,
            "target_branch": base,
            "title": shorten(title, _LONGEST_LINE),
            "description": await asyncio.to_thread(body.read_text, "utf-8"),
        }
        await self._api.send("POST", f"{self._root}/merge_requests", request)

    async def _add_pull_request_comment(self, number: int, body: str) -> None:
        await self._api.send("POST", f"{self._request(number)}/notes", {"body": body})

    async def _add_reply(self, number: int, to: LineComment, body: str) -> None:
        path = f"{self._request(number)}/discussions/{to.thread}/notes"
        await self._api.send("POST", path, {"body": body})

    async def _add_line_comments(self, number: int, commit: str, posts: Sequence[LinePost]) -> None:
        path = self._request(number)
        versions = await self._api.pages(replies.Version, f"{path}/versions")
        version = next((each for each in versions if each.head_commit_sha == commit), None)
        if version is None:
            raise ForgeRefused(f"{commit[:10]} has never been the head of !{number}.")
        files = await self._api.pages(replies.FileDiff, f"{path}/diffs")
        old_paths = {file.new_path: file.old_path for file in files}
        for each in posts:
            position = {
                "position_type": "text",
                "base_sha": version.base_commit_sha,
                "start_sha": version.start_commit_sha,
                "head_sha": commit,
                "old_path": old_paths.get(each.path, each.path),
                "new_path": each.path,
                "new_line": each.line,
            }
            thread = {"body": each.post.body, "position": position}
            await self._api.send("POST", f"{path}/discussions", thread)

    async def _requests(self, **query: str) -> list[MergeRequest]:
        path = f"{self._root}/merge_requests"
        return await self._api.pages(MergeRequest, path, None, **query, **_OLDEST_FIRST)

    async def _notes(self, path: str) -> list[Note]:
        return await self._api.pages(Note, f"{path}/notes", None, **_OLDEST_FIRST)

    async def _discussions(self, number: int) -> list[Discussion]:
        return await self._api.pages(Discussion, f"{self._request(number)}/discussions")

    def _issue(self, number: int) -> str:
        return f"{self._root}/issues/{number}"

    def _request(self, number: int) -> str:
        return f"{self._root}/merge_requests/{number}"

    def _page(self, number: int) -> str:
        return f"{self._pages}/merge_requests/{number}"
