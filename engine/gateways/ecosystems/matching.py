"""Matching what manifests declare with what their lockfile holds."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from engine.gateways.ecosystems import ranges, versions
from engine.gateways.ecosystems.inventory import Dependency, Scope, Unclassified
from engine.gateways.ecosystems.manifests.reader import (
    NOT_FROM_A_REGISTRY,
    Declared,
    Lock,
    Locked,
)
from engine.gateways.ecosystems.tags import Ecosystem, canonical


class _Unmatched(Exception):
    pass


def match_up(
    ecosystem: Ecosystem,
    root: str,
    lockfile: str,
    declared: Mapping[str, Sequence[Declared]],
    lock: Lock,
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
