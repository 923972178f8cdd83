"""Finding every scope in a commit, and saying why wherever one cannot be read."""

import asyncio
import posixpath
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from engine.gateways.ecosystems import ranges, versions
from engine.gateways.ecosystems.inventory import Dependency, Inventory, Scope, Unclassified
from engine.gateways.ecosystems.manifests import cargo, gradle, hex, npm, pypi, swiftpm
from engine.gateways.ecosystems.manifests.reader import (
    NOT_FROM_A_REGISTRY,
    Declared,
    Locked,
    Lockfile,
    ManifestReader,
)
from engine.gateways.ecosystems.names import Ecosystem, canonical
from engine.gateways.ecosystems.tree import MISSHAPEN, Tree, beside
from engine.gateways.git import Repository
from stores.text import one_line

READERS: tuple[ManifestReader, ...] = (cargo, hex, gradle, npm, pypi, swiftpm)

_UNREAD_LOCKFILES = {
    Ecosystem.NPM: ("yarn.lock", "bun.lockb"),
    Ecosystem.PYPI: ("pdm.lock", "Pipfile.lock"),
}
_NO_CATALOG = "Gradle is classified only from a version catalog, gradle/libs.versions.toml"
_NO_LOCKFILE = "Python is classified only from pyproject.toml with uv.lock or poetry.lock"
# At the root, each of these shows dependencies that go unread unless its ecosystem has a scope.
_UNREAD_MANIFESTS: dict[str, tuple[Ecosystem | None, str]] = {
    "build.gradle": (Ecosystem.MAVEN, _NO_CATALOG),
    "build.gradle.kts": (Ecosystem.MAVEN, _NO_CATALOG),
    "requirements.txt": (Ecosystem.PYPI, _NO_LOCKFILE),
    "setup.py": (Ecosystem.PYPI, _NO_LOCKFILE),
    "Pipfile": (Ecosystem.PYPI, _NO_LOCKFILE),
    "CMakeLists.txt": (None, "Foundry has no classifier for C and C++"),
    "Gemfile": (None, "Foundry has no classifier for Ruby"),
    "composer.json": (None, "Foundry has no classifier for PHP"),
    "go.mod": (None, "Foundry has no classifier for Go"),
    "pom.xml": (None, "Foundry has no classifier for Maven builds"),
}
_FILES = {
    *(name for each in READERS for name in (each.MANIFEST, *each.LOCKFILES, *each.OTHER_FILES)),
    *(name for names in _UNREAD_LOCKFILES.values() for name in names),
    *_UNREAD_MANIFESTS,
}


class _Unmatched(Exception):
    pass


def match_up(
    ecosystem: Ecosystem,
    root: str,
    lockfile: str,
    declared: Mapping[str, Sequence[Declared]],
    lock: Lockfile,
) -> Iterator[Scope | Unclassified]:
    by_name: dict[str, list[Locked]] = defaultdict(list)
    for package in lock.packages:
        for name in {canonical(ecosystem, name) for name in (package.package, *package.artifacts)}:
            by_name[name].append(package)
    direct: dict[tuple[str, str], Dependency] = {}
    problems: dict[Unclassified, None] = {}
    for manifest, entry in ((path, entry) for path in declared for entry in declared[path]):
        if lock.placed is None:
            candidates = by_name.get(canonical(ecosystem, entry.name), [])
        else:
            candidates = list(filter(None, [lock.placed.get((manifest, entry.name))]))
        if any(candidate.local for candidate in candidates):
            continue
        try:
            locked, constraint = _choose(ecosystem, entry, candidates)
        except _Unmatched as why:
            where = Unclassified(scope=manifest, ecosystem=ecosystem, reason=str(why))
            problems[where.but(package=entry.name)] = None
            continue
        key = (locked.package, locked.version)
        known = direct.get(key) or Dependency(
            ecosystem, root, *key, (), (), locked.artifacts, lock.runtime, locked.source or ""
        )
        direct[key] = replace(
            known,
            constraints=tuple(dict.fromkeys(filter(None, [*known.constraints, constraint]))),
            declared_in=tuple(dict.fromkeys([*known.declared_in, manifest])),
        )
    everything = {name: frozenset(p.version for p in found) for name, found in by_name.items()}
    yield Scope(ecosystem, root, lockfile, tuple(direct[key] for key in sorted(direct)), everything)
    yield from problems


def _choose(ecosystem: Ecosystem, entry: Declared, found: Sequence[Locked]) -> tuple[Locked, str]:
    """Of several locked versions, the newest that the constraint accepts."""
    if entry.problem:
        raise _Unmatched(entry.problem)
    if not found:
        raise _Unmatched("it is declared but not in the lockfile")
    from_registry = {each.version: each for each in found if each.source is not None}
    if not from_registry:
        raise _Unmatched(NOT_FROM_A_REGISTRY)
    ordered = versions.ascending(ecosystem, from_registry)
    if not ordered:
        raise _Unmatched("the lockfile gives it no version that can be compared")
    pointed_to = found[0].constraint if entry.constraint.startswith("catalog:") else None
    constraint = pointed_to or entry.constraint
    try:
        accepted = [each for each in ordered if ranges.admits(ecosystem, constraint, each)]
    except ValueError:
        raise _Unmatched(f"its constraint '{constraint}' is not a range of versions") from None
    return from_registry[(accepted or ordered)[-1]], constraint


async def inventory_at(repository: Repository, commit: str) -> Inventory:
    """`commit` may also be a tree."""
    return await asyncio.to_thread(read_inventory, await Tree.read(repository, commit, _FILES))


def read_inventory(tree: Tree) -> Inventory:
    found = [entry for reader in READERS for entry in _read_all(reader, tree)]
    scopes = [entry for entry in found if isinstance(entry, Scope)]
    unclassified = [entry for entry in found if isinstance(entry, Unclassified)]
    seen = {entry.ecosystem for entry in found}
    unclassified += [
        Unclassified(scope=name, ecosystem=ecosystem, reason=reason)
        for name, (ecosystem, reason) in _UNREAD_MANIFESTS.items()
        if name in tree.files and ecosystem not in seen
    ]
    manifests = {reader.MANIFEST for reader in READERS}
    vendored = sorted(path for path in tree.vendored if posixpath.basename(path) in manifests)
    return Inventory(tree, tuple(scopes), tuple(unclassified), tuple(vendored))


def _read_all(reader: ManifestReader, tree: Tree) -> Iterator[Scope | Unclassified]:
    manifests = [path for path in tree.named(reader.MANIFEST) if path not in tree.vendored]
    lockfiles = {manifest: _lockfile(reader, tree, manifest) for manifest in manifests}
    served: set[str] = set()
    # Those with a lockfile go first, as they may turn out to serve the rest.
    for manifest in sorted(manifests, key=lambda path: lockfiles[path] is None):
        lockfile = reading = lockfiles[manifest]
        try:
            if lockfile:
                lock = reader.lock(tree, lockfile)
                declared = {}
                for reading in [manifest, *sorted(set(lock.members).intersection(manifests))]:
                    if reading == manifest or not lockfiles[reading]:
                        declared[reading] = list(reader.declared(tree, reading))
                served.update(declared)
                yield from match_up(reader.ECOSYSTEM, manifest, lockfile, declared, lock)
            elif manifest not in served and list(reader.declared(tree, manifest)):
                yield _unread(reader, manifest, _why_unlocked(reader, tree, manifest))
        except MISSHAPEN as error:
            yield _unread(reader, manifest, f"{reading or manifest} {_fault(error)}")


def _lockfile(reader: ManifestReader, tree: Tree, manifest: str) -> str | None:
    paths = (beside(manifest, name) for name in reader.LOCKFILES)
    return next((path for path in paths if path in tree.files), None)


def _why_unlocked(reader: ManifestReader, tree: Tree, manifest: str) -> str:
    wanted = " or ".join(reader.LOCKFILES)
    for name in _UNREAD_LOCKFILES.get(reader.ECOSYSTEM, ()):
        if any(tree.above(manifest, name)):
            return f"Foundry cannot read {name}; it reads {wanted}"
    return f"no {wanted} is committed for it"


def _fault(error: Exception) -> str:
    if isinstance(error, KeyError):
        return f"cannot be read: {error} is missing"
    if isinstance(error, ValueError):
        return f"cannot be read: {one_line(str(error), 200)}"
    return "cannot be read: it does not have the expected shape"


def _unread(reader: ManifestReader, manifest: str, reason: str) -> Unclassified:
    return Unclassified(scope=manifest, ecosystem=reader.ECOSYSTEM, reason=reason)
