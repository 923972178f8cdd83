"""What every scanner is given, and the rules that they share."""

import asyncio
import shlex
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from pydantic import AliasPath, Field, ValidationError
from pydantic_core import PydanticUndefined

from engine.gateways.confinement.sandbox import Sandbox
from engine.gateways.ecosystems import versions
from engine.gateways.ecosystems.manifests.reader import LockReader
from engine.gateways.ecosystems.names import Ecosystem
from engine.gateways.ecosystems.tree import Tree
from engine.gateways.gates import Shell
from engine.gateways.processes import Finished, Processes
from stores.disk.files import last_text
from stores.errors import FoundryError
from stores.formats import limits
from stores.record import Record
from stores.reports.advisories import Vulnerability
from stores.text import digest, keep_end, one_line

R = TypeVar("R", bound=Record)
_TEN_MINUTES = 600


class ScanError(FoundryError):
    """The lockfile was not audited. That is never the same as finding nothing."""

    def __init__(self, message: str, found_anyway: Iterable[Vulnerability] = ()) -> None:
        super().__init__(message)
        self.found_anyway = tuple(found_anyway)


@dataclass(frozen=True)
class Scan:
    """One lockfile in a worktree."""

    lockfile: Path
    ecosystem: Ecosystem
    owners_folders: tuple[Path, ...]
    """Its folder and the root in the owner's checkout, where a tool may be installed."""
    scratch: Path
    processes: Processes
    item_id: str
    sandbox: Sandbox | None = None

    async def run(self, *argv: str, timeout: float = _TEN_MINUTES) -> Finished:
        shell = Shell(self.processes, self.lockfile.parent, self.item_id, self._sandbox())
        key = f"{self.scratch.name}-{digest(' '.join(argv))}"
        return await shell.run(key, shlex.join(argv), timeout, prints_report=True)

    def _sandbox(self) -> Sandbox | None:
        if self.sandbox is None:
            return None
        readable = (*self.sandbox.readable, self.scratch)
        return self.sandbox.but(readable=readable, network=True)

    async def locked(self, reader: LockReader) -> dict[str, list[str]]:
        """The versions of each package that is not the project's own, oldest first."""
        name, found = self.lockfile.name, defaultdict(list)
        try:
            tree = Tree({name: content_of(self.lockfile)})
            lock = await asyncio.to_thread(reader.lock, tree, name)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise ScanError(f"{name} cannot be read: {error}") from None
        for each in lock.packages:
            if each.version and not each.local:
                found[each.package].append(each.version)
        return {
            package: versions.ascending(self.ecosystem, all_) for package, all_ in found.items()
        }


def at(*path: str | int, default: object = PydanticUndefined) -> Any:
    """A field whose value is deep in a report, which saves a record for each level."""
    return Field(default, validation_alias=AliasPath(str(path[0]), *path[1:]))


def content_of(path: Path) -> bytes:
    """Of a lockfile or a report."""
    try:
        return limits.read(path, limits.BULK)
    except limits.OverLimit as error:
        raise ScanError(str(error)) from None


def read_report(tool: str, finished: Finished, shape: type[R], content: bytes | None = None) -> R:
    """Every scanner exits 1 both for findings and for faults, so only a report tells which."""
    content = content_of(finished.stdout) if content is None else content
    if finished.exit.code not in (0, 1):
        raise failure(tool, finished)
    try:
        return shape.model_validate_json(content)
    except ValidationError:
        raise failure(tool, finished, "without a report") from None


def failure(tool: str, finished: Finished, how: str = "") -> ScanError:
    said = last_text(finished.stderr, 2000).strip() or last_text(finished.stdout, 2000)
    ending = f"{tool} {finished.how_it_ended} {how}".rstrip()
    return ScanError(": ".join(filter(None, [ending, keep_end(one_line(said, 2000), 300)])))


def nearest_fix(ecosystem: Ecosystem, locked: str, fixes: Iterable[str]) -> str | None:
    """An advisory names a fix for each line of releases, and some of them are behind."""
    ahead = versions.ascending(
        ecosystem, filter(partial(versions.is_below, ecosystem, locked), fixes)
    )
    released = (it for it in ahead if not is_preview(ecosystem, it))
    return next(released, ahead[0] if ahead else None)


def is_preview(ecosystem: Ecosystem, version: str) -> bool:
    return (read := versions.read(ecosystem, version)) is not None and read.prerelease


def other_names(own: str, names: Collection[str]) -> tuple[str, ...]:
    return tuple(sorted(set(names) - {own}))
