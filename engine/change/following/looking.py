"""Reading an open pull request, for the poll and for the step that it wakes."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from engine.change.following import rules
from engine.change.following.rules import NeedsOwner, Revise
from engine.gateways.forges import (
    Comment,
    CommitCheck,
    Forge,
    ForgeRefused,
    LineComment,
    PullRequestDetail,
    Review,
    Writers,
    forge_of,
)
from engine.gateways.git import Repository, origin
from engine.work import lifecycle, transitions
from stores.database import Tx
from stores.errors import FoundryError
from stores.settings.registry import Project
from stores.text import keep_end
from stores.work import pull_requests
from stores.work.change_policy import ChangePolicy
from stores.work.items import PullRequest, WorkItem
from stores.work.pull_requests import Fault, Followed
from stores.work.runs import Run

_MOST_LOGS, _LONGEST_LOG = 4, 10_000


@dataclass(frozen=True)
class Standing:
    """How a pull request stands, and what is to be remembered from having looked."""

    pull_request: PullRequest
    followed: Followed
    move: Revise | NeedsOwner | None = None
    unreadable: str | None = None
    failed: dict[Fault, CommitCheck] = field(default_factory=dict)

    @property
    def reason(self) -> str:
        said = self.move.why if isinstance(self.move, NeedsOwner) else None
        said = f"cannot check: {self.unreadable}" if self.unreadable else said
        return f"awaiting merge: {self.pull_request.url}" + (f" ({said})" if said else "")

    def note(self, tx: Tx, item_id: str) -> None:
        """What could not be read just now leaves the item needing what it did."""

        def noted(item: WorkItem) -> WorkItem:
            need = self.move.why if isinstance(self.move, NeedsOwner) else None
            item = transitions.step_aside(transitions.park(item, self.reason))
            return item if self.unreadable else item.but(attention=need)

        lifecycle.change(tx, item_id, noted)
        if pull_requests.get(tx, self.followed.url) != self.followed:
            pull_requests.save(tx, self.followed)


@dataclass(frozen=True)
class Lookout:
    project: Project
    repository: Repository
    run: Run
    pull_request: PullRequest

    @property
    def forge(self) -> Forge:
        return forge_of(self.project, self.pull_request)

    async def standing(self, followed: Followed) -> Standing:
        """Of one that is open. If it is green and the project says so, the forge is to merge it."""
        try:
            return await self._read(followed)
        except FoundryError as error:
            # An owner who has asked for nothing but the merge is not troubled with the rest.
            matters = self._policy.repairs or self.project.auto_merge or followed.order
            return Standing(self.pull_request, followed, None, str(error) if matters else None)

    async def with_logs(self, standing: Standing, faults: Sequence[Fault]) -> tuple[Fault, ...]:
        wanted = [fault for fault in faults if fault in standing.failed][:_MOST_LOGS]
        logs = {fault: await self.forge.check_log(standing.failed[fault]) for fault in wanted}
        return tuple(
            fault.but(text=keep_end(log, _LONGEST_LOG)) if (log := logs.get(fault)) else fault
            for fault in faults
        )

    @property
    def _policy(self) -> ChangePolicy:
        return self.run.policy or ChangePolicy(workflow="")

    async def _read(self, followed: Followed) -> Standing:
        forge, number = self.forge, self.pull_request.number
        pull = await forge.pull_request_detail(number)
        if pull.state != "OPEN" or pull.base_ref_name != self.run.project.branch:
            return Standing(self.pull_request, followed)
        head, checks = pull.head_commit, await forge.checks(pull.head_commit)
        requests = rules.standing_requests(await forge.reviews(number))
        asked, followed = await _asked(forge, followed, requests, await forge.line_comments(number))
        failed = rules.failed_checks(head, checks)
        has_news = failed or asked or pull.has_conflict or followed.order
        if has_news and not await self._is_head(head):
            return Standing(self.pull_request, followed)  # The forge has yet to notice a push.
        found = [*failed, *await self._conflict(pull), *asked]
        faults = [fault for fault in found if fault.key not in followed.done_with]
        move = rules.next_move(followed, head, faults, self._policy, self.run.repairs_used + 1)
        blocked = any(rules.requested(it).key not in followed.ignored for it in requests)
        if move is None and not blocked and pull.has_conflict is False and rules.is_green(checks):
            return await self._merge(followed, head)
        return Standing(self.pull_request, followed, move, failed=failed)

    async def _is_head(self, commit: str) -> bool:
        repository, branch = self.repository, self.pull_request.branch
        if commit == await origin.last_seen(repository, branch):
            return True
        return commit == await origin.fetch(repository, branch)

    async def _conflict(self, pull: PullRequestDetail) -> list[Fault]:
        """Git is asked too, since a forge may say so while it is still looking."""
        trunk = pull.has_conflict and await origin.fetch(self.repository, pull.base_ref_name)
        if not trunk or await self.repository.merges_cleanly(pull.head_commit, trunk):
            return []
        return [rules.conflict(pull.head_commit, pull.base_ref_name)]

    async def _merge(self, followed: Followed, head: str) -> Standing:
        method = self.project.auto_merge
        if method is None or followed.merge_asked_at == head or followed.unposted:
            return Standing(self.pull_request, followed)
        try:
            await self.forge.merge_when_green(self.pull_request.number, head, method)
        except ForgeRefused as refusal:
            return Standing(self.pull_request, followed, NeedsOwner(f"not merged: {refusal}"))
        return Standing(self.pull_request, followed.but(merge_asked_at=head))


async def _asked(
    forge: Forge, followed: Followed, requests: Sequence[Review], comments: Sequence[LineComment]
) -> tuple[list[Fault], Followed]:
    """What people who may write have asked for. Nobody else's words are passed on, even quoted."""
    writers = Writers(forge)
    everything: list[tuple[Fault, Comment]] = [
        *((rules.requested(each), each) for each in requests),
        *((rules.commented(each), each) for each in rules.open_comments(comments)),
    ]
    faults, ignored, done_with = [], [], followed.done_with
    for fault, said in (pair for pair in everything if pair[0].key not in done_with):
        if not await writers.among(said.author):
            ignored.append(fault.key)
        elif isinstance(said, LineComment):
            before = [it for it in comments[: comments.index(said)] if it.thread == said.thread]
            counted = await writers.among(*(it.author for it in before))
            faults.append(rules.commented(said, [it for it in before if it.author in counted]))
        else:
            faults.append(fault)
    return faults, followed.but(ignored=(*followed.ignored, *ignored))
