"""The commit digest, in Markdown."""

from datetime import date

from engine.agents.commentary import Commentary
from engine.formations.commit_digest.payloads import CommitsObserved, ProjectCommits
from stores.markdown import bullets, code, document, section, text
from stores.text import counted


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
