"""Reading a day of each project's trunk, and writing it up in Markdown."""

import asyncio
from datetime import UTC, date, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Annotated

from engine.agents.commentary import Commentary, ask_for_commentary
from engine.agents.prompt import load_prompt
from engine.change.landing.trunk import Trunk
from engine.core import Observer, Outcome, StepContext
from engine.formations.formation import Formation
from engine.formations.routine import (
    RoutineRequested,
    routine_ticket,
    supersede_failures,
    todays_report,
    write_report,
)
from engine.gateways.git import Repository
from stores import times
from stores.errors import FoundryError
from stores.events import Payload
from stores.formats.markdown import bullets, code, document, section, text
from stores.record import Omitted, Record, Timestamp
from stores.settings.registry import Project
from stores.text import counted, one_line

WINDOW_HOURS = 24
MOST_LISTED = 200
_PROMPT = load_prompt(__file__, "summary.md")


class CommitDigestStarted(RoutineRequested):
    EVENT = "commit_digest_started"
    TICKET = routine_ticket("Write the commit digest")


class ObservedCommit(Record):
    sha: str
    author: str
    timestamp: Timestamp
    subject: str


class ProjectCommits(Record):
    name: str
    branch: str
    commits: tuple[ObservedCommit, ...] = ()
    """Newest first."""
    unlisted: Annotated[int, Omitted] = 0
    """How many more there were."""
    error: str | None = None

    @property
    def total(self) -> int:
        return len(self.commits) + self.unlisted


class CommitsObserved(Payload):
    EVENT = "commits_observed"

    window_hours: int
    projects: tuple[ProjectCommits, ...]

    @property
    def total(self) -> int:
        return sum(project.total for project in self.projects)


class CommitSummaryCompleted(Payload):
    EVENT = "commit_summary_completed"

    markdown: str
    project_count: int
    total_commits: int


class CommitDigestCompleted(Payload):
    EVENT = "commit_digest_completed"

    success: bool
    digest_path: Path | None = None
    project_count: int
    total_commits: int


async def recent_commits(step: StepContext, project: Project) -> ProjectCommits:
    found = ProjectCommits(name=project.name, branch=project.branch)
    try:
        repository = await Repository.of(step.home, project)
        trunk = await Trunk.of(repository, project, fetch=not step.dry_run)
        selection = await _selection(trunk)
        total = int(await repository.git.read("rev-list", "--count", *selection))
        listing = await repository.git.read(
            "rev-list", f"--max-count={MOST_LISTED}", "--format=%H%x00%ct%x00%an%x00%s", *selection
        )
    except (FoundryError, PermissionError) as error:
        return found.but(error=one_line(str(error)))
    commits = tuple(map(_commit, listing.split("\n")[1::2]))
    stale = (
        trunk.unreachable
        and f"{project.remote_name} is unreachable, so it may have more: {trunk.unreachable}"
    )
    return found.but(
        commits=commits, unlisted=total - len(commits), error=one_line(stale) if stale else None
    )


async def _selection(trunk: Trunk) -> list[str]:
    """Both trunks: that is the newer one or, if they have diverged, the commits of each."""
    tips = filter(None, [await trunk.likely_base(), trunk.remote])
    now = times.now()
    start, end = (int(it.timestamp()) for it in (now - timedelta(hours=WINDOW_HOURS), now))
    return ["--no-merges", f"--max-age={start}", f"--min-age={end}", *tips, "--"]


def _commit(line: str) -> ObservedCommit:
    sha, committed, author, subject = line.split("\0", 3)
    return ObservedCommit(
        sha=sha,
        author=one_line(author, 100),
        timestamp=datetime.fromtimestamp(int(committed), UTC),
        subject=one_line(subject, 300),
    )


def tally(observed: CommitsObserved) -> str:
    commits = counted(observed.total, "commit") if observed.total else "No commits"
    projects = counted(len(observed.projects), "project")
    unread = sum(project.error is not None for project in observed.projects)
    caveat = f"; {unread} could not be read in full" if unread else ""
    return f"{commits} across {projects} in the last {observed.window_hours} hours{caveat}"


def render(day: date, observed: CommitsObserved, commentary: Commentary) -> str:
    quiet = [text(it.name) for it in observed.projects if not it.total and not it.error]
    return document(
        f"Commit Digest — {day}",
        f"_{tally(observed)}._",
        commentary.warning,
        commentary.to_section(),
        *map(_project, observed.projects),
        section("Quiet projects", ", ".join(quiet)),
    )


def _project(project: ProjectCommits) -> str:
    return section(
        text(project.name),
        f"⚠ {text(project.error)}" if project.error else "",
        bullets(
            f"{code(commit.sha[:7])} — {text(commit.subject)} ({text(commit.author)})"
            for commit in project.commits
        ),
        f"And {counted(project.unlisted, 'earlier commit')}." if project.unlisted else "",
    )


class ObserveCommits(Observer[CommitDigestStarted]):
    name = "Observe Commits"

    async def run(self, payload: CommitDigestStarted, step: StepContext) -> Outcome:
        found = []
        for project in step.store.registry.current().projects:
            if not project.skip:
                await step.say(f"reading {project.name}")
                found.append(await recent_commits(step, project))
        observed = CommitsObserved(window_hours=WINDOW_HOURS, projects=tuple(found))
        return Outcome(tally(observed), [observed])


class SummarizeCommits(Observer[CommitsObserved]):
    name = "Summarize Commits"
    needs_item = True

    async def run(self, payload: CommitsObserved, step: StepContext) -> Outcome:
        commentary = Commentary()
        if payload.total:
            commentary = await ask_for_commentary(step, _PROMPT.render(observed=payload))
        summary = CommitSummaryCompleted(
            markdown=render(times.today(), payload, commentary),
            project_count=len(payload.projects),
            total_commits=payload.total,
        )
        return Outcome(f"composed{commentary.remark}", [summary], output=summary.markdown)


class WriteCommitDigest(Observer[CommitSummaryCompleted]):
    name = "Write Commit Digest"
    needs_item = True

    async def run(self, payload: CommitSummaryCompleted, step: StepContext) -> Outcome:
        path = todays_report(step.home.digests)
        done = CommitDigestCompleted(
            success=True, project_count=payload.project_count, total_commits=payload.total_commits
        )
        if step.dry_run:
            return Outcome(f"would write {path}", [done])
        await asyncio.to_thread(write_report, path, payload.markdown)
        return Outcome(
            f"{counted(payload.total_commits, 'commit')} in {path}",
            [done.but(digest_path=path)],
            changes=[partial(supersede_failures, succeeded=step.item)],
        )


COMMIT_DIGEST = Formation(
    blocks=[ObserveCommits(), SummarizeCommits(), WriteCommitDigest()],
    requests=[CommitDigestStarted],
)
