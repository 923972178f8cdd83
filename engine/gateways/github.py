"""One repository on GitHub, through `gh`. A record's aliases are the fields that are asked for."""

import asyncio
import os
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from pydantic import AliasGenerator, BeforeValidator, ConfigDict, TypeAdapter, ValidationError
from pydantic.alias_generators import to_camel

from engine.gateways.checks import Check
from engine.gateways.environment import child_environment
from engine.gateways.gates import bounded_view
from engine.gateways.processes import Command, Finished, Processes, passing_processes
from stores.disk.files import last_text
from stores.errors import FoundryError
from stores.formats import limits
from stores.record import Record
from stores.settings.registry import LandingMode, Project
from stores.text import one_line

_TIMEOUT_SECONDS = 120
_NEEDS_LOGIN = 4
# Each of these would put colour, a pager or a trace into output that is parsed.
_FOR_TERMINALS = ("GH_FORCE_TTY", "CLICOLOR_FORCE", "GH_DEBUG", "DEBUG")
_UNATTENDED = {"GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1", "NO_COLOR": "1"}
T = TypeVar("T")

_MOST_RUNS = 100


class GitHubError(FoundryError):
    """GitHub refused, or could not be reached."""


class NotSetUp(GitHubError):
    """Trying again will not help until the owner has done something."""

    def __init__(self, cause: str, fix: str) -> None:
        self.cause, self.fix = cause, fix
        super().__init__(f"{cause}. {fix}")


def require_gh(search_path: str | None = None) -> str:
    program = shutil.which("gh", path=search_path or child_environment()["PATH"])
    if program is None:
        raise NotSetUp("gh is not installed, or not on PATH", "Install the GitHub CLI.")
    return program


async def run_gh(processes: Processes, *args: str, stdin: Path | None = None) -> Finished:
    """Raises GitHubError unless it succeeded."""
    inherited = {k: v for k, v in child_environment().items() if k not in _FOR_TERMINALS}
    command = Command(
        argv=[require_gh(), *args],
        cwd=Path(os.sep),  # In a repository, gh would consult its remotes and its branch.
        env=inherited | _UNATTENDED,
        timeout=_TIMEOUT_SECONDS,
        stdin=stdin,
    )
    finished = await processes.run("-".join(["gh", *args[:2]]), command)
    if not finished.ok:
        raise _failure(" ".join(args[:2]), finished)
    return finished


def _failure(command: str, finished: Finished) -> GitHubError:
    said = one_line(last_text(finished.stderr, 2000), 300)
    if finished.exit.code == _NEEDS_LOGIN:
        return NotSetUp("gh is not logged in", "Run `gh auth login`.")
    if "HTTP 401" in said or "401 Unauthorized" in said:
        return NotSetUp("GitHub does not accept gh's login", "Run `gh auth login`.")
    if "Could not resolve to a Repository" in said:
        fix = "Check the project's `repo`, and that gh's login can see it."
        return NotSetUp(said.removeprefix("GraphQL: ").partition(". (")[0], fix)
    return GitHubError(f"gh {command} {finished.how_it_ended}: {said or 'it gave no reason'}")


class Reply(Record):
    model_config = ConfigDict(
        alias_generator=AliasGenerator(validation_alias=to_camel), validate_by_name=True
    )

    @classmethod
    def fields(cls) -> str:
        return ",".join(map(to_camel, cls.model_fields))


class RepositoryAccess(Reply):
    viewer_permission: str


class Issue(Reply):
    number: int
    title: str
    body: str
    state: str
    url: str

    @property
    def is_pull_request(self) -> bool:
        """They share their numbers with issues, and `gh issue view` shows either."""
        return self.url.endswith(f"/pull/{self.number}")


def _oid(commit: object) -> object:
    return commit.get("oid") if isinstance(commit, dict) else commit


class PullRequestStatus(Reply):
    number: int
    url: str
    state: Literal["OPEN", "CLOSED", "MERGED"]
    base_ref_name: str
    is_cross_repository: bool = False
    merge_commit: Annotated[str | None, BeforeValidator(_oid)] = None
    """The merge commit, the squashed commit, or the last of the rebased ones."""


class ActionsRun(Reply):
    database_id: int
    workflow_name: str
    event: str
    head_sha: str
    status: str
    conclusion: str
    """Empty until it has completed."""
    url: str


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
        return (await _ask(RepositoryAccess, RepositoryAccess.fields(), *asked)).viewer_permission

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

    async def runs(self, branch_or_tag: str) -> list[ActionsRun]:
        """Newest first."""
        asked = ("run", "list", *self._repo, "--branch", branch_or_tag, "--limit", str(_MOST_RUNS))
        return await _ask(list[ActionsRun], ActionsRun.fields(), *asked)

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


async def github_checks(projects: Iterable[Project]) -> list[Check]:
    """For `foundry doctor`: whether the projects that need GitHub can reach it."""
    needing = [(project, need) for project in projects if (need := _need(project))]
    return list(await asyncio.gather(*(_check(*each) for each in needing)))


def _need(project: Project) -> str | None:
    if project.landing is LandingMode.PR:
        return "to open pull requests"
    if project.actions.release and project.publishes and project.repo:
        return "to watch release pipelines"
    return None


async def _check(project: Project, need: str) -> Check:
    subject = f"{project.name} GitHub"
    try:
        permission = await GitHub(project).permission()
    except NotSetUp as error:
        detail = f"it needs gh {need}, and {error.cause}"
        return Check(subject=subject, status="problem", detail=detail, fix=error.fix)
    except GitHubError as error:
        return Check(subject=subject, status="warning", detail=str(error))
    detail = f"gh has {permission.lower()} access to {project.repo}"
    return Check(subject=subject, status="ok", detail=detail)
