"""One repository on GitHub."""

import asyncio
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from engine.gateways.gates import bounded_view
from engine.gateways.github.gh import GitHubError, NotSetUp, run_gh
from engine.gateways.github.records import Access, Issue, PullRequestStatus, WorkflowRun
from engine.gateways.processes import Processes, passing_processes
from stores import limits
from stores.settings.registry import Project
from stores.text import one_line

T = TypeVar("T")

_MOST_RUNS = 100


class GitHub:
    def __init__(self, project: Project) -> None:
        if not project.repo:
            raise NotSetUp(
                f"{project.name} names no GitHub repository",
                f"Run `foundry registry edit {project.name} --repo OWNER/NAME`.",
            )
        self._repo = ("--repo", project.repo)

    async def permission(self) -> str:
        """The login's: READ, TRIAGE, WRITE, MAINTAIN or ADMIN."""
        asked = ("repo", "view", self._repo[1])
        return (await _ask(Access, Access.fields(), *asked)).viewer_permission

    async def issue(self, number: int) -> Issue:
        return await _ask(Issue, Issue.fields(), "issue", "view", str(number), *self._repo)

    async def pull_request(self, number: int) -> PullRequestStatus:
        asked = ("pr", "view", str(number), *self._repo)
        return await _ask(PullRequestStatus, PullRequestStatus.fields(), *asked)

    async def pull_request_from(self, branch: str) -> PullRequestStatus | None:
        """The newest, in any state. A fork's branch of the same name is not ours."""
        asked = ("pr", "list", *self._repo, "--head", branch, "--state", "all")
        found = await _ask(list[PullRequestStatus], PullRequestStatus.fields(), *asked)
        return next((one for one in found if not one.is_cross_repository), None)

    async def open_pull_request(
        self, processes: Processes, *, head: str, base: str, title: str, body: Path
    ) -> PullRequestStatus:
        """`processes` are a step's, so that after a restart the same request is adopted."""
        asked = ("pr", "create", *self._repo, "--head", head, "--base", base, "--title", title)
        failure = GitHubError(f"GitHub lists no pull request from {head}, though gh opened one.")
        try:
            await run_gh(processes, *asked, "--body-file", "-", stdin=body)
        except GitHubError as error:  # The reply may be all that was lost.
            failure = error
        if opened := await self.pull_request_from(head):
            return opened
        raise failure

    async def runs(self, branch_or_tag: str) -> list[WorkflowRun]:
        """Newest first."""
        asked = ("run", "list", *self._repo, "--branch", branch_or_tag, "--limit", str(_MOST_RUNS))
        return await _ask(list[WorkflowRun], WorkflowRun.fields(), *asked)

    async def failure_log(self, run_id: int) -> str:
        """The end of what its failed steps printed."""
        async with passing_processes() as processes:
            asked = ("run", "view", str(run_id), *self._repo, "--log-failed")
            return await asyncio.to_thread(bounded_view, await run_gh(processes, *asked))


async def _ask(shape: type[T], fields: str, *args: str) -> T:
    async with passing_processes() as processes:
        finished = await run_gh(processes, *args, "--json", fields)
        reply = limits.read(finished.stdout, limits.BULK)
    try:
        return TypeAdapter(shape).validate_json(reply)
    except ValidationError:
        said = one_line(reply.decode(errors="replace"), 120)
        raise GitHubError(f"gh {args[0]} {args[1]} gave an unexpected answer: {said}") from None
