import asyncio
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote, urlsplit

from engine.gateways.forges.api import as_log, joined_logs
from engine.gateways.forges.forge import Forge
from engine.gateways.forges.github import replies
from engine.gateways.forges.github.gh import Gh, require_gh
from engine.gateways.forges.github.replies import ListedRun, ViewedIssue, ViewedPull
from engine.gateways.forges.posts import LinePost, Post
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
from engine.gateways.gates import bounded_view
from engine.gateways.processes import Processes, passing_processes
from stores.settings.registry import Project
from stores.text import shorten

_MOST_RUNS = 100
_LONGEST_STATUS = 140
_AUTHORSHIP = """query Authorship($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) {
    issue(number: $number) { author { login } lastEditedAt }
  }
}"""
_THREADS = """query Threads($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    reviewThreads(first: 100, after: $after) {
      nodes { isResolved comments(first: 1) { nodes { databaseId } } }
      pageInfo { hasNextPage endCursor }
    }
  } }
}"""
_AUTO_MERGE = """mutation AutoMerge($input: EnablePullRequestAutoMergeInput!) {
  enablePullRequestAutoMerge(input: $input) { clientMutationId }
}"""


class GitHub(Forge):
    name = "GitHub"
    workflow_paths = (".github/workflows",)

    def __init__(self, project: Project) -> None:
        """As gh allows, `repo` may also begin with a host, or be a whole address."""
        *before, owner, name = ["", *project.repo.removesuffix(".git").strip("/").split("/")]
        host = urlsplit(project.forge_url).netloc if project.forge_url else "".join(before[-1:])
        self._gh = Gh(host or None, project.forge_token_env)
        self._repo = ("--repo", f"{host}/{owner}/{name}" if project.forge_url else project.repo)
        self._names = {"owner": owner, "name": name}
        self._root = f"repos/{quote(owner)}/{quote(name)}"

    def require_installed(self, search_path: str | None) -> None:
        require_gh(search_path)

    async def login(self) -> str:
        return (await self._gh.get(replies.User, "user")).login

    async def permission(self) -> str:
        shape, asked = replies.RepositoryAccess, ("repo", "view", self._repo[1])
        return (await self._gh.json(shape, shape.fields(), *asked)).viewer_permission

    async def can_write(self, user: str) -> bool:
        path = f"{self._root}/collaborators/{quote(user, safe='')}/permission"
        found = await self._gh.find(replies.Permission, path) if user else None
        return found is not None and found.permission in ("admin", "write")

    async def issue(self, number: int) -> Issue:
        asked = ("issue", "view", str(number), *self._repo)
        return (await self._gh.json(ViewedIssue, ViewedIssue.fields(), *asked)).record()

    async def labelled_issues(self, label: str) -> list[Issue]:
        path = f"{self._root}/issues"
        found = await self._gh.pages(replies.Issue, path, labels=label, direction="asc")
        return [
            issue.record()
            for issue in found  # GitHub takes a comma in a label to mean two labels.
            if not issue.pull_request and label.lower() in (it.name.lower() for it in issue.labels)
        ]

    async def issue_history(self, number: int) -> IssueHistory:
        events = await self._gh.pages(replies.IssueEvent, f"{self._root}/issues/{number}/events")
        issue = await self._gh.graphql(
            replies.Authorship, "repository.issue", _AUTHORSHIP, **self._names, number=number
        )
        edits = [issue.last_edited_at, *(it.created_at for it in events if it.event == "renamed")]
        return IssueHistory(
            author=issue.author.login if issue.author else "",
            labellings=tuple(filter(None, (event.labelling() for event in events))),
            edited_at=max(filter(None, edits), default=None),
        )

    async def issue_comments(self, number: int) -> list[Comment]:
        found = await self._gh.pages(replies.Comment, f"{self._root}/issues/{number}/comments")
        return [each.comment() for each in found]

    async def close_issue(self, number: int) -> None:
        await self._gh.send("PATCH", f"{self._root}/issues/{number}", {"state": "closed"})

    async def pull_request(self, number: int) -> PullRequestStatus:
        asked = ("pr", "view", str(number), *self._repo)
        return (await self._gh.json(ViewedPull, ViewedPull.fields(), *asked)).record()

    async def pull_request_detail(self, number: int) -> PullRequestDetail:
        return (await self._gh.get(replies.Pull, f"{self._root}/pulls/{number}")).record()

    async def pull_request_from(self, branch: str) -> PullRequestStatus | None:
        asked = ("pr", "list", *self._repo, "--head", branch, "--state", "all")
        found = await self._gh.json(list[ViewedPull], ViewedPull.fields(), *asked)
        return next((one.record() for one in found if not one.is_cross_repository), None)

    async def open_pull_requests(self) -> list[PullRequestDetail]:
        found = await self._gh.pages(replies.Pull, f"{self._root}/pulls", direction="asc")
        return [pull.record() for pull in found]

    async def merge_when_green(self, number: int, commit: str, method: MergeMethod) -> None:
        """Not `gh pr merge --auto`, which merges at once past a red check that is not required."""
        path = f"{self._root}/pulls/{number}"
        pull = await self._gh.get(replies.Pull, path)
        if pull.mergeable_state in ("clean", "has_hooks"):  # GitHub will not schedule these.
            await self._gh.send("PUT", f"{path}/merge", {"sha": commit, "merge_method": method})
        elif not pull.merged_at:
            asked = {
                "pullRequestId": pull.node_id,
                "expectedHeadOid": commit,
                "mergeMethod": method.upper(),
            }
            await self._gh.graphql(object, "enablePullRequestAutoMerge", _AUTO_MERGE, input=asked)

    async def pull_request_comments(self, number: int) -> list[Comment]:
        return await self.issue_comments(number)

    async def reviews(self, number: int) -> list[Review]:
        found = await self._gh.pages(replies.Review, f"{self._root}/pulls/{number}/reviews")
        return list(filter(None, (review.record() for review in found)))

    async def line_comments(self, number: int) -> list[LineComment]:
        found = await self._gh.pages(replies.ReviewComment, f"{self._root}/pulls/{number}/comments")
        resolved = await self._resolved_threads(number) if found else set()
        return [comment.record(resolved) for comment in found]

    async def _resolved_threads(self, number: int) -> set[str]:
        resolved, after, at = set(), None, "repository.pullRequest.reviewThreads"
        while True:
            threads = await self._gh.graphql(
                replies.Threads, at, _THREADS, **self._names, number=number, after=after
            )
            resolved |= threads.resolved
            if not threads.page_info.has_next_page:
                return resolved
            after = threads.page_info.end_cursor

    async def checks(self, commit: str) -> list[CommitCheck]:
        path = f"{self._root}/commits/{commit}"
        runs = await self._gh.pages(replies.CheckRun, f"{path}/check-runs", "check_runs")
        statuses = await self._gh.pages(replies.Status, f"{path}/status", "statuses")
        return [run.record() for run in runs] + [status.record() for status in statuses]

    async def check_log(self, check: CommitCheck) -> str | None:
        return await self._job_log(check.job) if check.job else None

    async def set_status(self, commit: str, name: str, state: CheckState, summary: str) -> None:
        status = {
            "context": name,
            "state": "error" if state == "neutral" else state,
            "description": shorten(summary, _LONGEST_STATUS),
        }
        await self._gh.send("POST", f"{self._root}/statuses/{commit}", status)

    async def runs(self, branch_or_tag: str) -> list[PipelineRun]:
        asked = ("run", "list", *self._repo, "--branch", branch_or_tag, "--limit", str(_MOST_RUNS))
        listed = await self._gh.json(list[ListedRun], ListedRun.fields(), *asked)
        runs = {run.database_id: run.record() for run in listed}
        if len(runs) == _MOST_RUNS:  # A busy bot can crowd out every run that a push started.
            query = {"branch": branch_or_tag, "event": "push", "per_page": _MOST_RUNS}
            pushed = await self._gh.get(replies.Runs, f"{self._root}/actions/runs", **query)
            runs |= {run.id: run.record() for run in pushed.workflow_runs if run.id not in runs}
        return list(runs.values())

    async def failure_log(self, run_id: int) -> str | None:
        """gh prints nothing, and succeeds, when it cannot match a run's logs to its steps."""
        async with passing_processes() as processes:
            asked = ("run", "view", str(run_id), *self._repo, "--log-failed")
            finished = await self._gh.run(processes, *asked)
            if finished.stdout.stat().st_size and (
                log := as_log(await asyncio.to_thread(bounded_view, finished))
            ):
                return log
        path = f"{self._root}/actions/runs/{run_id}/jobs"
        failed = [job for job in await self._gh.pages(replies.Job, path, "jobs") if job.failed]
        return joined_logs([(job.name, await self._job_log(job.id)) for job in failed])

    async def _job_log(self, job: int) -> str | None:
        return await self._gh.log(f"{self._root}/actions/jobs/{job}/logs")

    async def _add_issue_comment(self, number: int, body: str) -> None:
        await self._gh.send("POST", f"{self._root}/issues/{number}/comments", {"body": body})

    async def _add_pull_request(
        self, processes: Processes, *, head: str, base: str, title: str, body: Path
    ) -> None:
        asked = ("pr", "create", *self._repo, "--head", head, "--base", base, "--title", title)
        await self._gh.run(processes, *asked, "--body-file", "-", stdin=body)

    async def _add_pull_request_comment(self, number: int, body: str) -> None:
        await self._add_issue_comment(number, body)

    async def _add_reply(self, number: int, to: LineComment, body: str) -> None:
        path = f"{self._root}/pulls/{number}/comments/{to.thread}/replies"
        await self._gh.send("POST", path, {"body": body})

    async def _add_line_comments(self, number: int, commit: str, posts: Sequence[LinePost]) -> None:
        review = {
            "commit_id": commit,
            "event": "COMMENT",
            "body": Post(commit, f"Foundry's comments on {commit[:10]}.").body,
            "comments": [
                {"path": each.path, "line": each.line, "side": "RIGHT", "body": each.post.body}
                for each in posts
            ],
        }
        await self._gh.send("POST", f"{self._root}/pulls/{number}/reviews", review)
