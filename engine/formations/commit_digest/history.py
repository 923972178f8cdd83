"""Reading a day of one project's trunk."""

from datetime import UTC, datetime, timedelta

from engine.core import StepContext
from engine.formations.commit_digest.payloads import ObservedCommit, ProjectCommits
from engine.gateways.git import Repository
from engine.landing.trunk import Trunk
from stores import times
from stores.errors import FoundryError
from stores.settings.registry import Project
from stores.text import one_line

WINDOW_HOURS = 24
MOST_LISTED = 200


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
