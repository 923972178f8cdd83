"""One repository on a forge: its issues, pull requests, reviews and checks.

Every method may raise a ForgeError. Lists are whole, and oldest first unless they say otherwise.
Whatever posts looks first for the post's marker, so it is safe to repeat after a kill or an outage.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import ClassVar

from engine.gateways.forges.errors import ForgeError
from engine.gateways.forges.posts import LinePost, Post, marker_in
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

REVIEW_STATUS = "foundry/review"
"""The status in which `foundry review` gives its result."""


class Forge(ABC):
    name: ClassVar[str]
    workflow_paths: ClassVar[tuple[str, ...]]
    """The files and folders of a repository that define its CI."""
    tag_triggers: ClassVar[str] = "push|release|create"
    """A pattern for the words in those files without which a tag starts nothing."""

    def require_installed(self, search_path: str | None) -> None:  # noqa: B027
        """Raises NotSetUp if it needs a program that is not there."""

    # People

    @abstractmethod
    async def login(self) -> str:
        """The user that Foundry acts as."""

    @abstractmethod
    async def permission(self) -> str:
        """That user's access in the forge's own word, for `doctor`."""

    @abstractmethod
    async def can_write(self, user: str) -> bool:
        """False for a user who does not exist, and an error if it cannot be told."""

    # Issues

    @abstractmethod
    async def issue(self, number: int) -> Issue: ...

    @abstractmethod
    async def labelled_issues(self, label: str) -> list[Issue]:
        """Those that are open, without pull requests."""

    @abstractmethod
    async def issue_history(self, number: int) -> IssueHistory: ...

    @abstractmethod
    async def issue_comments(self, number: int) -> list[Comment]: ...

    @abstractmethod
    async def close_issue(self, number: int) -> None: ...

    async def comment_on_issue(self, number: int, post: Post) -> None:
        if post.marker not in await self._posted(await self.issue_comments(number)):
            await self._add_issue_comment(number, post.body)

    # Pull requests

    @abstractmethod
    async def pull_request(self, number: int) -> PullRequestStatus: ...

    @abstractmethod
    async def pull_request_detail(self, number: int) -> PullRequestDetail: ...

    @abstractmethod
    async def pull_request_from(self, branch: str) -> PullRequestStatus | None:
        """The newest, in any state. A fork's branch of the same name is not ours."""

    @abstractmethod
    async def open_pull_requests(self) -> list[PullRequestDetail]: ...

    def head_ref(self, number: int) -> str:
        """Where git can fetch a pull request from, even a fork's."""
        return f"refs/pull/{number}/head"

    async def open_pull_request(
        self, processes: Processes, *, head: str, base: str, title: str, body: Path
    ) -> PullRequestStatus:
        """`processes` are a step's, so that after a restart the same request is adopted."""
        failure = ForgeError(f"{self.name} lists no pull request from {head}, having opened one.")
        try:
            await self._add_pull_request(processes, head=head, base=base, title=title, body=body)
        except ForgeError as error:  # The reply may be all that was lost.
            failure = error
        if opened := await self.pull_request_from(head):
            return opened
        raise failure

    @abstractmethod
    async def merge_when_green(self, number: int, commit: str, method: MergeMethod) -> None:
        """Have the forge merge it once its rules are met, provided `commit` is still its head."""

    # Reviews

    @abstractmethod
    async def pull_request_comments(self, number: int) -> list[Comment]:
        """Those on no line."""

    @abstractmethod
    async def reviews(self, number: int) -> list[Review]:
        """Those that have been submitted."""

    @abstractmethod
    async def line_comments(self, number: int) -> list[LineComment]:
        """With their replies."""

    async def comment_on_pull_request(self, number: int, post: Post) -> None:
        if post.marker not in await self._posted(await self.pull_request_comments(number)):
            await self._add_pull_request_comment(number, post.body)

    async def reply(self, number: int, to: LineComment, post: Post) -> None:
        if post.marker not in await self._posted(await self.line_comments(number)):
            await self._add_reply(number, to, post.body)

    async def comment_on_lines(self, number: int, commit: str, posts: Sequence[LinePost]) -> None:
        """As a review that neither approves nor blocks. `commit` is the head that was read."""
        posted = await self._posted(await self.line_comments(number))
        if unsaid := [each for each in posts if each.post.marker not in posted]:
            await self._add_line_comments(number, commit, unsaid)

    # Checks

    @abstractmethod
    async def checks(self, commit: str) -> list[CommitCheck]:
        """The latest of each, in any order."""

    @abstractmethod
    async def check_log(self, check: CommitCheck) -> str | None:
        """Its end. None if the forge keeps none, or it is empty or has expired."""

    @abstractmethod
    async def set_status(self, commit: str, name: str, state: CheckState, summary: str) -> None:
        """It replaces any status of the same name."""

    @abstractmethod
    async def runs(self, branch_or_tag: str) -> list[PipelineRun]:
        """The most recent, newest first."""

    @abstractmethod
    async def failure_log(self, run_id: int) -> str | None:
        """The end of what its failed jobs printed. None if there is nothing to read."""

    # Writes that are not safe to repeat

    @abstractmethod
    async def _add_issue_comment(self, number: int, body: str) -> None: ...

    @abstractmethod
    async def _add_pull_request(
        self, processes: Processes, *, head: str, base: str, title: str, body: Path
    ) -> None: ...

    @abstractmethod
    async def _add_pull_request_comment(self, number: int, body: str) -> None: ...

    @abstractmethod
    async def _add_reply(self, number: int, to: LineComment, body: str) -> None: ...

    @abstractmethod
    async def _add_line_comments(
        self, number: int, commit: str, posts: Sequence[LinePost]
    ) -> None: ...

    async def _posted(self, comments: Iterable[Comment]) -> set[str | None]:
        """Anyone can copy a marker, so only those under Foundry's login count."""
        marked = [comment for comment in comments if marker_in(comment.body)]
        login = (await self.login()).lower() if marked else None
        return {marker_in(each.body) for each in marked if each.author.lower() == login}


class Writers:
    """Who may write to the repository, asked of the forge once for each user in one look."""

    def __init__(self, forge: Forge) -> None:
        self._forge = forge
        self._may_write = {"": False}

    async def among(self, *users: str) -> set[str]:
        for user in set(users) - self._may_write.keys():
            self._may_write[user] = await self._forge.can_write(user)
        return {user for user in users if self._may_write[user]}
