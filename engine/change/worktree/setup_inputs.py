"""What a setup command's result depends on, and what it leaves behind."""

import asyncio
import os
import re
import shutil
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from engine.change.workspace import Workspace
from engine.gateways.environment import child_environment
from engine.gateways.git.status import is_within
from stores.text import digest, storable

_NAMES = frozenset(
    {
        *("package.json", "package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml"),
        *("pnpm-workspace.yaml", ".pnpmfile.cjs", ".npmrc", ".yarnrc", ".yarnrc.yml"),
        *("bunfig.toml", "deno.json", "deno.jsonc", "binding.gyp"),
        *("pyproject.toml", "setup.py", "setup.cfg", "uv.toml", "Pipfile", "pylock.toml"),
        *("environment.yml", "environment.yaml", "Cargo.toml", "go.mod", "go.sum", "go.work"),
        *("mix.exs", "Package.swift", "Package.resolved", "Gemfile", "composer.json", "pom.xml"),
        *("CMakeLists.txt", "Makefile", "makefile", "GNUmakefile", "Justfile", "justfile"),
        *(".nvmrc", ".node-version", ".python-version", ".ruby-version", ".tool-versions"),
        *("mise.toml", ".mise.toml", "rust-toolchain", "rust-toolchain.toml", ".gitmodules"),
    }
)
_ENDINGS = (".lock", ".lockb", ".gemspec", ".gradle", ".gradle.kts", ".prisma")
_PIP_FILE = re.compile(r"(requirements|constraints).*\.(txt|in)$")
_FOLDERS = frozenset({".cargo", ".yarn", "patches", "requirements", "scripts"})
TOOLS = ("node", "python3", "rustc", "ruby", "elixir", "swift", "php")
"""What is installed for one version of these may not work with the next."""


def reads_of(command: str) -> Callable[[str], bool]:
    """Tells whether a path is one that the command is likely to read."""
    named = {os.path.normpath(word) for word in re.findall(r"[\w./@-]+", command)}

    def reads(path: str) -> bool:
        *folders, name = path.split("/")
        return not _FOLDERS.isdisjoint(folders) or path in named or _is_manifest(name)

    return reads


async def digest_of_inputs(space: Workspace, command: str, copied: Collection[str]) -> str:
    run, rows = space.run, await _tracked_inputs(space, command)

    def work_out() -> str:
        search_path = child_environment()["PATH"]
        tools = filter(None, (shutil.which(tool, path=search_path) for tool in TOOLS))
        facts = (
            (command, space.project.warm, str(run.project.path), str(run.worktree), run.onto),
            rows,
            stamps_of(run.worktree, copied),
            stamps_of(Path("/"), [os.path.realpath(tool) for tool in tools]),
        )
        return digest(ascii(facts) + space.project.sandbox_settings)

    return await asyncio.to_thread(work_out)


async def digest_for_any_host(space: Workspace, command: str, copied: Collection[str]) -> str:
    """A worker adds its own tools to it."""
    originals = await asyncio.to_thread(stamps_of, space.run.project.path, copied)
    facts = (command, space.run.onto, await _tracked_inputs(space, command), originals)
    return digest(ascii(facts) + space.project.sandbox_settings)


async def _tracked_inputs(space: Workspace, command: str) -> list[str]:
    """Every submodule is one."""
    reads, rows = reads_of(command), await space.worktree.git.read_list("ls-files", "-z", "--stage")
    return [row for row in rows if row.startswith("160000") or reads(row.partition("\t")[2])]


def stamps_of(root: Path, paths: Collection[str]) -> list[tuple[str, int, int]]:
    """Blocking. The size and time of each file, which a copy keeps."""
    tops = [root / path for path in paths]
    files = [file for top in tops for file in (top.rglob("*") if top.is_dir() else [top])]
    found = ((str(file), file.stat()) for file in sorted(files) if file.is_file())
    return [(name, about.st_size, about.st_mtime_ns) for name, about in found]


@dataclass(frozen=True)
class Products:
    warm_folders: tuple[str, ...]
    others: tuple[str, ...]


async def products_of_setup(space: Workspace, copied: Collection[str]) -> Products:
    root, globs = space.run.worktree, [PurePosixPath(glob).parts for glob in space.project.warm]
    untracked = await space.worktree.git.read_list("ls-files", "-z", "--others", "--directory")

    def sort_out(paths: Collection[str]) -> Iterator[tuple[str, bool]]:
        for path in paths:
            found, parts = root / path, path.split("/")
            if is_within(path, copied) or found.name == "__pycache__":
                continue
            is_folder = found.is_dir() and not found.is_symlink()
            is_plain = storable(path) == path and not any(is_within(it, [path]) for it in copied)
            if is_folder and is_plain and any(_matches(glob, parts) for glob in globs):
                yield path, True
            elif is_folder and (inside := [f"{path}/{name}" for name in os.listdir(found)]):
                yield from sort_out(inside)
            else:
                yield path, False

    made = await asyncio.to_thread(dict, sort_out([entry.rstrip("/") for entry in untracked]))
    return Products(
        warm_folders=tuple(path for path, is_warm in made.items() if is_warm),
        others=tuple(path for path, is_warm in made.items() if not is_warm),
    )


def _is_manifest(name: str) -> bool:
    return name in _NAMES or name.endswith(_ENDINGS) or bool(_PIP_FILE.search(name))


def _matches(glob: Sequence[str], parts: Sequence[str]) -> bool:
    if not glob:
        return not parts
    if glob[0] == "**":
        return any(_matches(glob[1:], parts[skipped:]) for skipped in range(len(parts) + 1))
    return bool(parts) and fnmatchcase(parts[0], glob[0]) and _matches(glob[1:], parts[1:])
