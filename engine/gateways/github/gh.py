"""Running `gh`, and telling its failures apart."""

import os
import shutil
from pathlib import Path

from engine.gateways.environment import child_environment
from engine.gateways.processes import Command, Finished, Processes
from stores.errors import FoundryError
from stores.files import last_text
from stores.text import one_line

_TIMEOUT_SECONDS = 120
_NEEDS_LOGIN = 4
# Each of these would put colour, a pager or a trace into output that is parsed.
_FOR_TERMINALS = ("GH_FORCE_TTY", "CLICOLOR_FORCE", "GH_DEBUG", "DEBUG")
_UNATTENDED = {"GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1", "NO_COLOR": "1"}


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
