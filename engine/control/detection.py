"""Working out a project's registry entry from its checkout."""

import os
from pathlib import Path

from engine.gateways.git import Repository, origin
from stores.errors import InvalidInput
from stores.record import Json
from stores.settings.registry import Stack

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


async def _trunk(repository: Repository) -> str:
    """Origin's word first: the owner may well be on a feature branch today."""
    branches = await repository.refs("refs/heads/")
    if not branches:
        raise InvalidInput(f"{repository.checkout} has no commit yet. Make a first commit there.")
    ask = repository.git.read_or_none
    on_origin = await ask("symbolic-ref", "--quiet", "refs/remotes/origin/HEAD") or ""
    current = (await ask("symbolic-ref", "--quiet", "HEAD") or "").removeprefix("refs/heads/")
    usual = sorted(_USUAL_TRUNKS, key=lambda name: name != current)
    candidates = [on_origin.removeprefix("refs/remotes/origin/"), *usual, current, *branches]
    return next(name for name in candidates if name in branches)


def find_repositories(folder: Path) -> list[Path]:
    """Hidden folders, linked worktrees and repositories inside others are passed over."""
    if not folder.is_dir():
        raise InvalidInput(f"{folder} is not a directory.")
    found = []
    for parent, children, _ in os.walk(folder):
        here = Path(parent)
        if ".git" in children:
            found.append(here)
        if (here / ".git").exists() or len(here.relative_to(folder).parts) >= _SCAN_DEPTH:
            children.clear()
        children[:] = [name for name in children if name[0] != "." and name != "node_modules"]
    return sorted(found)
