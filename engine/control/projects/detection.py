"""Working out a project's registry entry from its checkout."""

import os
from pathlib import Path, PurePosixPath

from engine.gateways.git import Repository, origin
from engine.gateways.git.config import is_linked_worktree
from stores.errors import InvalidInput
from stores.home import Home
from stores.record import Json
from stores.settings.registry import DEFAULT_REMOTE, Registry, Stack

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
_INSTALLED_BESIDE = {
    "package.json": ("node_modules", ".husky/_"),
    "pyproject.toml": (".venv", "venv"),
    "setup.py": (".venv", "venv"),
    "requirements.txt": (".venv", "venv"),
    "Cargo.toml": ("target",),
    "mix.exs": ("deps", "_build"),
    "Package.swift": (".build",),
    "composer.json": ("vendor",),
    "Gemfile": ("vendor/bundle",),
}
_ONLY_IF_PRESENT = (".husky/_", "venv")
_USUAL_TRUNKS = ("main", "master", "trunk")
_SCAN_DEPTH = 3


async def checkout_holding(home: Home, path: Path, known: Registry) -> Path:
    """A linked worktree stands for its main checkout, unless it is registered itself."""
    if not path.exists():
        raise InvalidInput(f"{path} does not exist.")
    root = next((folder for folder in (path, *path.parents) if (folder / ".git").exists()), path)
    git_dir = (await Repository.open(home, root, DEFAULT_REMOTE)).git_dir
    stands_in = is_linked_worktree(root) and git_dir.name == ".git" and not known.at(root)
    return git_dir.parent if stands_in else root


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


async def detect_warm(repository: Repository) -> tuple[str, ...]:
    """Globs of the ignored folders that its package managers install or build into."""
    git, globs = repository.git, []
    tracked = await git.read_list("ls-files", "-z", *(f":(glob)**/{m}" for m in _INSTALLED_BESIDE))
    for manifest in map(PurePosixPath, tracked):
        for folder in _INSTALLED_BESIDE.get(manifest.name, ()):
            glob, path = (
                f"**/{folder}" if manifest.parent.name else folder,
                manifest.parent / folder,
            )
            absent = folder in _ONLY_IF_PRESENT and not (repository.checkout / path).is_dir()
            if glob in globs or absent:
                continue
            # Asked of a file in it, because a virtualenv may hold the rule that ignores it.
            code, _, _ = await git.ask("check-ignore", "--quiet", "--", f"./{path}/file")
            globs += [glob] if code == 0 else []
    return tuple(sorted(glob for glob in globs if f"**/{glob}" not in globs))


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
