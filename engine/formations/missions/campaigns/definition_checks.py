"""What would keep a campaign from ever finishing, found before it costs money."""

import re
from pathlib import PurePosixPath

from stores.errors import InvalidInput
from stores.missions.campaigns import Definition
from stores.settings.registry import Project

_OTHER_HOSTS = {"ssh", "scp", "sftp", "rsync", "systemctl", "launchctl", "journalctl", "service"}
_PREFIX = re.compile(r"sudo|env|-\S*|\w+=.*")


class InvalidDefinition(InvalidInput):
    def __init__(self, field: str, cause: object) -> None:
        super().__init__(f"{field}: {cause}")


def require_finishable(definition: Definition, project: Project) -> None:
    if definition.writable_repositories not in ((), (project.name,)):
        raise InvalidDefinition(
            "writable_repositories", f"a campaign can write only to '{project.name}'"
        )
    for number, path in enumerate(definition.context_paths):
        if not is_inside(path) or not _is_file_of(project, path):
            raise InvalidDefinition(
                f"context_paths[{number}]", f"'{path}' is not a file inside {project.path}"
            )
    for number, evidence in enumerate(definition.done_evidence):
        for path in evidence.artifacts:
            if not is_inside(path):
                raise InvalidDefinition(
                    f"done_evidence[{number}].artifacts", f"'{path}' is outside the repository"
                )
        if evidence.is_required and (tool := _remote_tool(evidence.command or "")):
            raise InvalidDefinition(
                f"done_evidence[{number}].command",
                f"a required gate cannot use {tool}, as no change in a worktree could make it pass."
                " Make it optional, or a review statement.",
            )


def is_inside(path: str) -> bool:
    return (
        not path.startswith(("/", "~"))
        and ".." not in PurePosixPath(path).parts
        and "\0" not in path
    )


def _is_file_of(project: Project, path: str) -> bool:
    target = (project.path / path).resolve()
    return target.is_file() and target.is_relative_to(project.path.resolve())


def _remote_tool(command: str) -> str | None:
    for segment in re.split(r"[|&;\n(`]", command):
        program = next((word for word in segment.split() if not _PREFIX.fullmatch(word)), "")
        if (name := program.strip("'\"").rpartition("/")[2]) in _OTHER_HOSTS:
            return name
    return None
