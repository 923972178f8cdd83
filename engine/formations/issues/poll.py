"""Turning labelled issues into tasks, reporting on them, and taking answers from their replies."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import partial
from http import HTTPStatus
from pathlib import Path

from engine.core.retry import retry_commit
from engine.formations.issues import ledger, rules
from engine.formations.issues.reports import Report, is_over, lead_of, reports_on
from engine.formations.tasks.issue import prompt_from
from engine.gateways.crash_points import crash_point
from engine.gateways.forges import ForgeRefused, Issue, Post, Writers, forge_for, postable
from engine.work.polls import Poll
from stores.database import Tx
from stores.formats.markdown import code, paragraphs
from stores.settings.registry import Project, Registry
from stores.store import Store
from stores.text import one_line
from stores.work import issues, items
from stores.work.issues import WatchedIssue
from stores.work.items import WorkItem

_HOW_TO_ANSWER = "The next comment by someone with write access is taken as the answer."
_DELETED = (HTTPStatus.NOT_FOUND, HTTPStatus.GONE)


class LabelledIssues(Poll):
    def projects(self, tx: Tx, registry: Registry) -> Iterable[Project]:
        return [project for project in registry.projects if project.watch_label]

    async def ask(self, store: Store, project: Project) -> None:
        await _Look(store, project).at_all()


class _Look:
    """One poll of one project."""

    def __init__(self, store: Store, project: Project) -> None:
        self._store, self._project, self._label = store, project, str(project.watch_label)
        self._forge = forge_for(project)
        self._writers = Writers(self._forge)
        self._refusal: ForgeRefused | None = None

    async def at_all(self) -> None:
        store, project = self._store, self._project
        labelled = {it.number: it for it in await self._forge.labelled_issues(self._label)}
        new = await retry_commit(store, partial(ledger.reconcile, project, labelled))
        for number in [] if project.skip else new:
            await self._by_itself(partial(self._take, labelled[number]))
        for watched in await store.db.read(partial(issues.still_open, project=project.name)):
            await self._by_itself(partial(self._follow, watched, watched.number in labelled))
        if self._refusal:
            raise self._refusal

    async def _by_itself(self, look: Callable[[], Awaitable[None]]) -> None:
        """One issue that is locked or forbidden does not hold up the others."""
        try:
            await look()
        except ForgeRefused as refusal:
            self._refusal = refusal

    async def _take(self, issue: Issue) -> None:
        """Its text was read before its history, so that an edit between the two is noticed."""
        history = await self._forge.issue_history(issue.number)
        labelling = rules.labelling_of(history, self._label)
        if labelling is None or not await self._writers.among(labelling.user):
            return
        if rules.changed_since(history, labelling, await self._writers.among(history.author)):
            said = (
                f"This issue has changed since it was labelled {code(self._label)}, so Foundry"
                " has not started. Remove the label and add it again to hand it over as it stands."
            )
            await self._forge.comment_on_issue(issue.number, Post(f"changed {labelling.at}", said))
            return
        comments = await self._forge.issue_comments(issue.number)
        writers = await self._writers.among(*(comment.author for comment in comments))
        counted = rules.comments_that_count(comments, history.author, labelling, writers)
        prompt = prompt_from(issue, comments=counted)
        await retry_commit(
            self._store,
            partial(ledger.queue, self._store, self._project, issue, labelling, prompt),
        )
        crash_point("queued")

    async def _follow(self, watched: WatchedIssue, is_labelled: bool) -> None:
        piece = await self._store.db.read(partial(items.in_piece, item_id=watched.item_id))
        is_deleted = False
        try:
            await self._report(watched, piece, is_labelled)
        except ForgeRefused as refusal:
            is_deleted = refusal.status in _DELETED and not is_labelled
            if not is_deleted:
                raise
        if is_deleted or is_over(piece):
            await retry_commit(self._store, partial(ledger.stop_watching, watched))

    async def _report(
        self, watched: WatchedIssue, piece: Sequence[WorkItem], is_labelled: bool
    ) -> None:
        for report in reports_on(piece):
            if report.key not in watched.reported:
                post = await asyncio.to_thread(_post_of, report, lead_of(piece))
                await self._forge.comment_on_issue(watched.number, post)
                if report.closes:
                    await self._forge.close_issue(watched.number)
                await retry_commit(self._store, partial(ledger.note_reported, watched, report))
            # What is said in closing an issue, or taking it back, is no answer.
            elif report.question and is_labelled:
                await self._take_answer(watched, report)

    async def _take_answer(self, watched: WatchedIssue, asked: Report) -> None:
        comments = await self._forge.issue_comments(watched.number)
        marker, login = Post(asked.key, "").marker, await self._forge.login()
        for reply in rules.replies_to(marker, login, comments):
            if reply.id not in watched.answers and await self._writers.among(reply.author):
                await retry_commit(
                    self._store, partial(ledger.answer, self._store, watched, asked, reply)
                )
                return


def _post_of(report: Report, item: WorkItem) -> Post:
    if report.question is None:
        return Post(report.key, report.text)
    worktree = Path(item.outcome.worktree) if item.outcome.worktree else None
    options = (
        f"{number}. {postable(one_line(option), worktree)}"
        for number, option in enumerate(report.question.options, start=1)
    )
    asked = postable(report.question.text, worktree)
    return Post(report.key, paragraphs(report.text, asked, "\n".join(options), _HOW_TO_ANSWER))
