"""Working out a project's registry entry from its checkout."""

import os
from pathlib import Path

from engine.gateways.git import Repository, origin
from engine.gateways.git.config import is_linked_worktree
from stores.errors import InvalidInput
from stores.record import Json
from stores.settings.registry import DEFAULT_REMOTE, Stack

_MANIFESTS = {
    "Cargo.toml": Stack.RUST,
    "mix.exs": Stack.ELIXIR,
    "Package.swift": Stack.SWIFT,
    "build.gradle.kts": Stack.KOTLIN,
    "build.gradle": Stack.KOTLIN,
    "pyproject.toml": Stack.PYTHON,
    "setup.py": Stack.PYTHON,
    "package.json": Stack.TYPESCRIPT,
    "requirements.txt": Stack.PYTHON,
    "CMakeLists.txt": Stack.CPP,
    "*.py": Stack.PYTHON,
}
_USUAL_TRUNKS = ("main", "master", "trunk")
_SCAN_DEPTH = 3


async def detect(repository: Repository) -> Json:
    path = repository.checkout
    stacks = (stack for manifest, stack in _MANIFESTS.items() if any(path.glob(manifest)))
    return {
        "name": path.name,
        "path": path,
        "stack": next(stacks, Stack.OTHER),
        "repo": await origin.slug(repository),
        "branch": await _trunk(repository),
    }


async def detect_remote(repository: Repository) -> str | None:
    """Origin if there is one, or else the only remote, or else the one that trunk tracks."""
    remotes = await origin.remotes(repository)
    if DEFAULT_REMOTE in remotes:
        return DEFAULT_REMOTE
    if len(remotes) < 2:
        return next(iter(remotes), None)
    tracked = await repository.git.read_or_none(
        "config", f"branch.{await _trunk(repository)}.remote"
    )
    return tracked if tracked in remotes else None


async def _trunk(repository: Repository) -> str:
    """Origin's word first: the owner may well be on a feature branch today."""
    branches = await repository.refs("refs/heads/")
    if not branches:
        raise InvalidInput(f"{repository.checkout} has no commit yet. Make a first commit there.")
    ask = repository.git.read_or_none
    on_origin = await ask("symbolic-ref", "--quiet", origin.tracking_ref(repository, "HEAD")) or ""
    current = (await ask("symbolic-ref", "--quiet", "HEAD") or "").removeprefix("refs/heads/")
    usual = sorted(_USUAL_TRUNKS, key=lambda name: name != current)
    candidates = [
        on_origin.removeprefix(origin.tracking_ref(repository, "")),
        *usual,
        current,
        *branches,
    ]
    return next(name for name in candidates if name in branches)


def find_repositories(folder: Path) -> list[Path]:
    """Hidden folders, linked worktrees and repositories inside others are passed over."""
    if not folder.is_dir():
        raise InvalidInput(f"{folder} is not a directory.")
    found = []
    for parent, children, files in os.walk(folder):
        here = Path(parent)
        if ".git" in children or (".git" in files and not is_linked_worktree(here)):
            found.append(here)
        if (here / ".git").exists() or len(here.relative_to(folder).parts) >= _SCAN_DEPTH:
            children.clear()
        children[:] = [name for name in children if name[0] != "." and name != "node_modules"]
    return sorted(found)
