"""Finding every scope in a commit, and saying why wherever one cannot be read."""

import asyncio
import posixpath
from collections.abc import Iterator

from engine.gateways.ecosystems.inventory import Inventory, Scope, Unclassified
from engine.gateways.ecosystems.manifests import cargo, gradle, hex, npm, pypi, swiftpm
from engine.gateways.ecosystems.manifests.reader import Reader
from engine.gateways.ecosystems.matching import match_up
from engine.gateways.ecosystems.tags import Ecosystem
from engine.gateways.ecosystems.tree import MISSHAPEN, Tree, beside
from engine.gateways.git import Repository
from stores.text import one_line

READERS: tuple[Reader, ...] = (cargo, hex, gradle, npm, pypi, swiftpm)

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


async def inventory_at(repository: Repository, commit: str) -> Inventory:
    """`commit` may also be a tree."""
    return await asyncio.to_thread(take_stock, await Tree.read(repository, commit, _FILES))


def take_stock(tree: Tree) -> Inventory:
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


def _read_all(reader: Reader, tree: Tree) -> Iterator[Scope | Unclassified]:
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


def _lockfile(reader: Reader, tree: Tree, manifest: str) -> str | None:
    paths = (beside(manifest, name) for name in reader.LOCKFILES)
    return next((path for path in paths if path in tree.files), None)


def _why_unlocked(reader: Reader, tree: Tree, manifest: str) -> str:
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


def _unread(reader: Reader, manifest: str, reason: str) -> Unclassified:
    return Unclassified(scope=manifest, ecosystem=reader.ECOSYSTEM, reason=reason)
