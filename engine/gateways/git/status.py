"""What differs in a working tree."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import PurePosixPath

from engine.gateways.git.commands import Git

_FIELDS_BEFORE_PATH = {"1": 8, "u": 10, "?": 1}


@dataclass(frozen=True)
class Difference:
    path: str
    untracked: bool
    unstaged: bool
    nested: bool
    """It is a repository of its own, with content that a commit in this one cannot hold."""


async def differences(git: Git, untracked: str = "all") -> list[Difference]:
    """With `untracked="normal"`, a wholly untracked folder is one entry."""
    entries = await git.read_list(
        *("status", "--porcelain=v2", "-z", "--no-renames", "--ignore-submodules=none"),
        f"--untracked-files={untracked}",
    )
    return [_parse(entry, untracked == "all") for entry in entries if not entry.startswith("#")]


def _parse(entry: str, folders_are_repositories: bool) -> Difference:
    *fields, path = entry.split(" ", _FIELDS_BEFORE_PATH[entry[0]])
    if entry[0] == "?":
        nested = folders_are_repositories and path.endswith("/")
        return Difference(path.rstrip("/"), untracked=True, unstaged=True, nested=nested)
    return Difference(
        path, untracked=False, unstaged=fields[1][1] != ".", nested=fields[2][0] == "S"
    )


def is_within(path: str, roots: Collection[str]) -> bool:
    return path in roots or any(str(parent) in roots for parent in PurePosixPath(path).parents)
