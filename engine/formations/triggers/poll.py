"""Making an event of each thing on a forge that some trigger is waiting for.

Only what is done by someone with write access counts, so a stranger cannot spend the owner's money.
"""

from collections.abc import Iterable
from datetime import datetime, timedelta
from functools import partial

from engine.change.workspace import BRANCH_PREFIX
from engine.core.recording import record, root_envelope
from engine.core.retry import retry_commit
from engine.formations.issues import rules
from engine.formations.shipping.pipelines.result import SUCCESS, PipelineResult, relevant
from engine.formations.triggers.firing import entries_of
from engine.formations.triggers.payloads import (
    ForgeIssueLabelled,
    ForgePipelineFailed,
    ForgePipelinePassed,
    ForgePullRequestOpened,
)
from engine.formations.workflows.language.on import FROM_A_FORGE, On
from engine.gateways.crash_points import crash_point
from engine.gateways.forges import PipelineRun, Writers, forge_for
from engine.work.polls import Poll
from stores import times
from stores.database import Tx
from stores.events import Payload
from stores.hosting import triggers
from stores.settings.registry import Project, Registry
from stores.store import Store
from stores.work import items
from stores.work.source import Source

_HISTORY_KEEPS = timedelta(minutes=10)
"""Each issue's costs a request. In between, a label that is removed and put back goes unseen."""


class ForgeNews(Poll):
    def __init__(self) -> None:
        self._examined: dict[tuple[str, str, datetime], dict[int, datetime]] = {}
        """For a project, a label and its trigger's start: when each issue's history was read."""

    def projects(self, tx: Tx, registry: Registry) -> Iterable[Project]:
        wanting = {
            trigger.project
            for trigger in triggers.enabled(tx)
            if any(kind.startswith(FROM_A_FORGE) for kind in trigger.event_types)
        }
        return [it for it in registry.projects if it.name in wanting and not it.skip]

    async def ask(self, store: Store, project: Project) -> None:
        wanted = await store.db.read(partial(_wanted, project=project.name))
        look = _Look(store, project)
        if since := min(
            (at for at, on in wanted if on.forge == "pull_request_opened"), default=None
        ):
            await look.at_pull_requests(since)
        for label in {on.label for _, on in wanted if on.label}:
            key = (project.name, label, min(at for at, on in wanted if on.label == label))
            self._examined[key] = await look.at_issues(*key[1:], self._examined.get(key, {}))
        if since := min((at for at, on in wanted if "pipeline" in str(on.forge)), default=None):
            runs = relevant(await look.forge.runs(project.branch))
            await retry_commit(store, partial(_tell_of_runs, project.name, runs, since))
        crash_point("told")


def _wanted(tx: Tx, project: str) -> list[tuple[datetime, On]]:
    """Each entry, and since when. Forges count whole seconds."""
    ours = (trigger for trigger in triggers.enabled(tx) if trigger.project == project)
    return [(it.since.replace(microsecond=0), on) for it in ours for on in entries_of(tx, it)]


class _Look:
    def __init__(self, store: Store, project: Project) -> None:
        self._store, self._project = store, project.name
        self.forge = forge_for(project)
        self._writers = Writers(self.forge)

    async def at_pull_requests(self, since: datetime) -> None:
        for pull in await self.forge.open_pull_requests():
            is_ours = pull.head_ref_name.startswith(BRANCH_PREFIX) and not pull.is_cross_repository
            if pull.created_at < since or pull.is_draft or is_ours:
                continue
            opened = ForgePullRequestOpened(
                **pull.model_dump(include={"number", "title", "body", "url", "author"}),
                branch=pull.head_ref_name,
                base=pull.base_ref_name,
                commit=pull.head_commit,
            )
            await self._tell_once(f"opened {pull.url}", opened, pull.author)

    async def at_issues(
        self, label: str, since: datetime, examined: dict[int, datetime]
    ) -> dict[int, datetime]:
        """Returns `examined` as it then stands."""
        labelled, now = await self.forge.labelled_issues(label), times.now()
        fresh = {number: at for number, at in examined.items() if now - at < _HISTORY_KEEPS}
        for issue in (it for it in labelled if it.number not in fresh):
            history = await self.forge.issue_history(issue.number)
            labelling = rules.labelling_of(history, label)
            if labelling is None or labelling.at < since:
                continue
            if rules.changed_since(history, labelling, await self._writers.among(history.author)):
                continue
            said = issue.model_dump(include={"number", "title", "body", "url"})
            news = ForgeIssueLabelled(**said, label=label, by=labelling.user)
            key = f"labelled {issue.url} {label} {labelling.at.timestamp()}"
            await self._tell_once(key, news, labelling.user)
        return {issue.number: fresh.get(issue.number, now) for issue in labelled}

    async def _tell_once(self, about: str, news: Payload, user: str) -> None:
        key = f"{self._project} {about}"
        if await self._store.db.read(partial(triggers.is_known, key=key)):
            return
        counts = await self._writers.among(user)

        def tell(tx: Tx) -> None:
            if triggers.learn(tx, key) and counts:
                record(tx, news, root_envelope(self._project))

        await retry_commit(self._store, tell)


def _tell_of_runs(project: str, newest_first: list[PipelineRun], since: datetime, tx: Tx) -> None:
    """A run has no time on it, so whatever has ended by the first look is taken for old."""
    is_first_look = triggers.learn(tx, f"{project} looked at runs since {since.timestamp()}")
    for run in reversed(newest_first):
        is_broken = PipelineResult(run.conclusion).is_broken
        if not (is_broken or run.conclusion == SUCCESS):
            continue
        if triggers.learn(tx, f"{project} ran {run.url} {run.conclusion}") and not is_first_look:
            kind = ForgePipelineFailed if is_broken else ForgePipelinePassed
            news = kind(name=run.name, conclusion=run.conclusion, commit=run.commit, url=run.url)
            record(tx, news, root_envelope(project, _landed_by(tx, project, run.commit)))


def _landed_by(tx: Tx, project: str, commit: str) -> Source | None:
    """So that a fix which fails the pipeline again is known for its trigger's own doing."""
    item = items.that_landed(tx, project, commit)
    return Source.of_item(item.id) if item else None
