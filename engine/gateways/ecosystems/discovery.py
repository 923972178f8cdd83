"""Finding every scope in a commit, and saying why wherever one cannot be read."""

import asyncio
import posixpath
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set

from engine.gateways.ecosystems import ranges, versions
from engine.gateways.ecosystems.inventory import Dependency, Inventory, Scope, Unclassified
from engine.gateways.ecosystems.manifests import (
    cargo,
    go,
    gradle,
    hex,
    npm,
    pypi,
    requirements,
    swiftpm,
    unread,
)
from engine.gateways.ecosystems.manifests.reader import (
    NOT_FROM_A_REGISTRY,
    Declared,
    Locked,
    Lockfile,
    ManifestReader,
)
from engine.gateways.ecosystems.names import Ecosystem, canonical
from engine.gateways.ecosystems.tree import MISSHAPEN, Tree, beside, set_aside
from engine.gateways.ecosystems.usual import usual_part
from engine.gateways.git import Repository
from stores.reports.advisories import SkippedManifest
from stores.text import one_line, storable

READERS: tuple[ManifestReader, ...] = (cargo, go, hex, gradle, npm, pypi, swiftpm)
NOT_LOCKED = "it is declared but not in the lockfile"

_UNREAD_LOCKFILES = {Ecosystem.NPM: ("bun.lockb",), Ecosystem.PYPI: ("pdm.lock", "Pipfile.lock")}
_MANIFESTS = {reader.MANIFEST for reader in READERS}
_OTHER_FILES = {
    *(name for each in READERS for name in (*each.LOCKFILES, *each.OTHER_FILES)),
    *(name for names in _UNREAD_LOCKFILES.values() for name in names),
    *requirements.OTHER_FILES,
    *unread.OTHER_FILES,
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
        found = Dependency(
            ecosystem,
            root,
            *key,
            constraints=(constraint,) if constraint else (),
            declared_in=(manifest,),
            artifacts=locked.artifacts,
            runtime=lock.runtime,
            source=locked.source or "",
            dynamic=entry.dynamic,
        )
        direct[key] = direct[key].joined(found) if key in direct else found
    everything = {name: frozenset(p.version for p in found) for name, found in by_name.items()}
    yield Scope(ecosystem, root, lockfile, tuple(direct[key] for key in sorted(direct)), everything)
    yield from problems


def _choose(ecosystem: Ecosystem, entry: Declared, found: Sequence[Locked]) -> tuple[Locked, str]:
    """Of several locked versions, the newest that the constraint accepts."""
    if entry.problem:
        raise _Unmatched(entry.problem)
    if not found:
        raise _Unmatched(NOT_LOCKED)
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


async def inventory_at(repository: Repository, commit: str, everything: bool = True) -> Inventory:
    """`commit` may also be a tree. Without `everything`, it is only the `usual_part`."""
    tree = await Tree.read(repository, commit, _is_wanted)
    asked = tree.files.keys() - set(tree.vendored)
    # A requirements file may include one of any name, which may include another.
    while named := (await asyncio.to_thread(requirements.files_of, tree)).keys() - asked:
        tree, asked = await tree.adding(repository, commit, named), asked | named
    inventory = await asyncio.to_thread(read_inventory, tree)
    return inventory if everything else await asyncio.to_thread(usual_part, inventory)


def read_inventory(tree: Tree) -> Inventory:
    by_pip = list(requirements.read(tree))
    read: set[str] = set()
    found = [entry for reader in READERS for entry in _read_all(reader, tree, read, by_pip)]
    read.update(requirements.files_of(tree))
    found += [*by_pip, *unread.find(tree, read), *_spare_lockfiles(tree)]
    found += _dangling(tree, read, found)
    return Inventory(
        tree,
        scopes=tuple(entry for entry in found if isinstance(entry, Scope)),
        unclassified=tuple(entry for entry in found if isinstance(entry, Unclassified)),
        vendored=tuple(sorted(filter(_is_manifest, set(tree.vendored) - read))),
        skipped=(*_skipped(tree, read), *unread.passed_over(tree)),
    )


def _is_wanted(path: str) -> bool:
    return posixpath.basename(path) in _OTHER_FILES or _is_manifest(path)


def _is_manifest(path: str) -> bool:
    is_read = posixpath.basename(path) in _MANIFESTS or requirements.is_manifest(path)
    return is_read or unread.is_manifest(path)


def _spare_lockfiles(tree: Tree) -> Iterator[Unclassified]:
    readers = {name: reader for reader in READERS for name in reader.LOCKFILES}
    for path in tree.own:
        if reader := readers.get(posixpath.basename(path)):
            manifest = beside(path, reader.MANIFEST)
            if manifest not in tree.files:
                yield _unread(reader, path, f"no {reader.MANIFEST} is committed beside it")
            elif (chosen := _lockfile(reader, tree, manifest)) != path:
                yield _unread(reader, path, f"{chosen} is read instead")


def _dangling(
    tree: Tree, read: Set[str], found: Sequence[Scope | Unclassified]
) -> list[Unclassified]:
    """Those that would otherwise pass for empty."""
    named = {it.scope for it in found if isinstance(it, Unclassified)}
    return [
        Unclassified(scope=path, ecosystem=None, reason="it links to a file that is not committed")
        for path in sorted(set(tree.dangling) - named)
        if path in read or (path in tree.own and _is_manifest(path))
    ]


def _skipped(tree: Tree, read: Set[str]) -> Iterator[SkippedManifest]:
    left = sorted(filter(_is_manifest, {*tree.aside, *tree.ignored} - read - set(tree.vendored)))
    for path, reason in dict(filter(None, map(set_aside, left))).items():
        yield SkippedManifest(path=storable(path), reason=reason)
    for path in filter(requirements.is_manifest, tree.own):
        if path not in read:
            yield SkippedManifest(path=path, reason="exported from uv.lock, which is read instead")


def _read_all(
    reader: ManifestReader, tree: Tree, read: set[str], by_pip: Sequence[Scope | Unclassified]
) -> Iterator[Scope | Unclassified]:
    """Adds to `read` each manifest that it has dependencies of, or says why it has not."""
    manifests = [path for path in tree.named(reader.MANIFEST) if path not in tree.vendored]
    lockfiles = {manifest: _lockfile(reader, tree, manifest) for manifest in manifests}
    used = set(go.workspace_members(tree)) if reader is go else set()
    own = [path for path in manifests if path not in tree.aside or path in used]
    # Those with a lockfile go first, as they may turn out to serve the rest.
    for manifest in sorted(own, key=lambda path: lockfiles[path] is None):
        lockfile = reading = lockfiles[manifest]
        try:
            if lockfile:
                lock = reader.lock(tree, lockfile)
                declared = {}
                for reading in [manifest, *sorted(set(lock.members).intersection(manifests))]:
                    if reading == manifest or not lockfiles[reading]:
                        declared[reading] = list(reader.declared(tree, reading))
                read.update(declared)
                yield from match_up(reader.ECOSYSTEM, manifest, lockfile, declared, lock)
            elif manifest not in read and (stated := list(reader.declared(tree, manifest))):
                read.add(manifest)
                if left := _not_compiled(manifest, stated, by_pip):
                    yield _unread(reader, manifest, _why_unlocked(reader, tree, manifest, left))
        except MISSHAPEN as error:
            read.add(manifest)
            yield _unread(reader, manifest, f"{reading or manifest} {_fault(error)}")


def _not_compiled(
    manifest: str, stated: Sequence[Declared], by_pip: Sequence[Scope | Unclassified]
) -> list[Declared]:
    """Those that no requirements file was compiled to pin."""
    dependencies = (it for each in by_pip if isinstance(each, Scope) for it in each.dependencies)
    pinned = {name for it in dependencies if manifest in it.declared_in for name in it.names}
    return [it for it in stated if canonical(Ecosystem.PYPI, it.name) not in pinned]


def _lockfile(reader: ManifestReader, tree: Tree, manifest: str) -> str | None:
    paths = (beside(manifest, name) for name in reader.LOCKFILES)
    return next((path for path in paths if path in tree.files), None)


def _why_unlocked(
    reader: ManifestReader, tree: Tree, manifest: str, stated: Sequence[Declared]
) -> str:
    if all(entry.dynamic for entry in stated):
        return pypi.DYNAMIC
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
