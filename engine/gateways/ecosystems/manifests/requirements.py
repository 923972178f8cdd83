"""pip's requirements files, with what they include and what constrains them.

A file that pins versions is a lockfile, and a dependency belongs to the one that pins it, however
many others include that. What a compiler wrote locks its input, and constrains nothing.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from engine.gateways.ecosystems import ranges, versions
from engine.gateways.ecosystems.inventory import Dependency, Scope, Unclassified
from engine.gateways.ecosystems.manifests import pypi
from engine.gateways.ecosystems.manifests.reader import Locked, Lockfile
from engine.gateways.ecosystems.manifests.requirement_file import (
    RequirementFile,
    RequirementLine,
    parse,
)
from engine.gateways.ecosystems.names import Ecosystem, canonical
from engine.gateways.ecosystems.tree import MISSHAPEN, Tree

ECOSYSTEM = Ecosystem.PYPI
OTHER_FILES = (".python-version",)
NOT_PINNED = "it is not pinned to one version"
NO_INDEX = "--no-index keeps it from any registry"

_NAME = re.compile(
    r"(?:^|/)(?:(?:[^/]*[-_.])?requirements[^/]*|requirements/.+)\.(?:txt|in|pip)$", re.IGNORECASE
)


def is_manifest(path: str) -> bool:
    return bool(_NAME.search(path))


def is_export(tree: Tree, path: str) -> bool:
    """Of a uv.lock that is read in its place."""
    return "uv export" in parse(tree, path).header and any(tree.above(path, "uv.lock"))


def files_of(tree: Tree) -> dict[str, RequirementFile]:
    """With whatever they name. One that the tree lacks is empty."""
    own = [path for path in tree.own if is_manifest(path) and not is_export(tree, path)]
    for manifest in set(tree.named(pypi.MANIFEST)).intersection(tree.own):
        with suppress(*MISSHAPEN):  # It is reported when it is read for its own sake.
            own += pypi.requirement_files(tree, manifest)
    found: dict[str, RequirementFile] = {}
    while own:
        if (path := own.pop()) not in found:
            found[path] = parse(tree, path)
            own += [*found[path].includes, *found[path].constraints]
    return dict(sorted(found.items()))


def lock(tree: Tree, lockfile: str) -> Lockfile:
    return Lockfile([Locked(it.name, it.pin) for it in parse(tree, lockfile).lines if it.pin])


def read(tree: Tree) -> Iterator[Scope | Unclassified]:
    files = files_of(tree)
    direct: dict[str, dict[tuple[str, str], Dependency]] = defaultdict(dict)
    problems = dict.fromkeys(_missing(tree, files))
    for root in _roots(files):
        for found in _Installation(tree, files, root).dependencies():
            if isinstance(found, Unclassified):
                problems[found] = None
            else:
                key, known = (_name(found.package), found.locked), direct[found.manifest]
                known[key] = known[key].joined(found) if key in known else found
    for path, file in files.items():
        pins: dict[str, frozenset[str]] = {}
        for line in file.lines if not _output_of(files, path) else ():
            if line.pin:
                pins[_name(line.name)] = pins.get(_name(line.name), frozenset()) | {line.pin}
        if pins:
            ordered = tuple(dependency for _, dependency in sorted(direct[path].items()))
            yield Scope(ECOSYSTEM, path, path, ordered, pins)
    yield from problems


def _missing(tree: Tree, files: Mapping[str, RequirementFile]) -> Iterator[Unclassified]:
    for path in files:
        if path not in tree.files:
            reason = "another file names it, but it is not committed"
            yield Unclassified(scope=path, ecosystem=ECOSYSTEM, reason=reason)


def _roots(files: Mapping[str, RequirementFile]) -> list[str]:
    """What one would hand to pip. Files that include each other in a circle all count."""
    below = {path: _closure(files, path) for path in files}
    named = {it for path in files for it in below[path] if path not in below[it]}
    compiled = {_output_of(files, path) for path in files}
    return [it for it in files if _output_of(files, it) or it not in named | compiled]


def _closure(files: Mapping[str, RequirementFile], root: str) -> dict[str, bool]:
    """Each file that pip would read, and whether it requires what it lists or only constrains."""
    found = {root: True}
    waiting = [root]
    while waiting:
        file = files[waiting.pop()]
        for path in (*file.includes, *file.constraints):
            waiting += [] if path in found else [path]
            found[path] = found.get(path, False) or path in file.includes
    return found


def _output_of(files: Mapping[str, RequirementFile], path: str) -> str | None:
    stem, extension = posixpath.splitext(path)
    return f"{stem}.txt" if extension == ".in" and f"{stem}.txt" in files else None


class _Installation:
    """What one file asks of pip."""

    def __init__(self, tree: Tree, files: Mapping[str, RequirementFile], root: str) -> None:
        self._tree, self._files, self._root = tree, files, root
        self._output = _output_of(files, root)
        self._requires = _closure(files, root)
        if self._output:
            self._requires[self._output] = False
        self._read = [files[path] for path in self._requires]

    def dependencies(self) -> Iterator[Dependency | Unclassified]:
        by_name: dict[str, list[RequirementLine]] = defaultdict(list)
        for line in (*(line for file in self._read for line in file.lines), *self._of_project()):
            by_name[_name(line.name)].append(line)
        runtime = self._runtime()
        for lines in by_name.values():
            if faulty := next((it for it in lines if it.problem), None):
                yield _unclassified(faulty, str(faulty.problem))
            elif asking := list(filter(self._asks, lines)):
                yield from self._pinned(asking, lines, runtime)

    def _pinned(
        self, asking: Sequence[RequirementLine], lines: Sequence[RequirementLine], runtime: str
    ) -> Iterator[Dependency | Unclassified]:
        pins = [it for it in lines if it.pin and it.path in self._files]
        pins = [it for it in pins if self._output in (None, it.path)]
        if not pins:
            yield _unclassified(asking[0], NOT_PINNED)
        for path in dict.fromkeys(it.path for it in pins):
            held = {str(it.pin): it for it in pins if it.path == path}
            locked = next(reversed(versions.ascending(ECOSYSTEM, held)), None)
            if locked is None:
                yield _unclassified(asking[0], "its pin is not a version that can be compared")
            elif any(file.no_index for file in self._read):
                yield _unclassified(asking[0], NO_INDEX)
            else:
                dependency = Dependency(ECOSYSTEM, path, held[locked].name, locked)
                yield replace(
                    dependency,
                    constraints=self._constraints(lines, locked),
                    declared_in=tuple(dict.fromkeys(it.path for it in asking)),
                    runtime=runtime,
                    source=self._indexes(),
                )

    def _constraints(self, lines: Sequence[RequirementLine], locked: str) -> tuple[str, ...]:
        """A line whose marker keeps it to another version is about another platform."""
        stated = (
            it.constraint
            for it in lines
            if it.constraint and not self._is_compiled(it.path)
            if not it.conditional or ranges.covers(ECOSYSTEM, it.constraint, locked)
        )
        return tuple(dict.fromkeys(stated))

    def _asks(self, line: RequirementLine) -> bool:
        is_implied = self._is_compiled(line.path) and line.is_transitive
        return self._requires.get(line.path, True) and not is_implied

    def _is_compiled(self, path: str) -> bool:
        return path == self._output or (path in self._files and bool(self._files[path].header))

    def _of_project(self) -> Iterator[RequirementLine]:
        """What the pyproject.toml that it was compiled from says of its pins."""
        file = self._files[self._root]
        manifest = next(self._tree.above(self._root, pypi.MANIFEST), None)
        if manifest and pypi.MANIFEST in file.header + "".join(it.comments for it in file.lines):
            pinned = {_name(it.name) for it in file.lines if file.header}
            with suppress(*MISSHAPEN):
                for it in pypi.declared(self._tree, manifest):
                    if _name(it.name) in pinned:
                        yield RequirementLine(manifest, it.name, it.constraint, conditional=True)

    def _indexes(self) -> str:
        """A line for each. The first is the main one, and empty for the user's own."""
        main = next((file.index for file in self._read if file.index), "")
        return "\n".join([main, *(it for file in self._read for it in file.extra_indexes)])

    def _runtime(self) -> str:
        """Empty if the project does not say."""
        header = self._files[self._output or self._root].header
        chosen = map(self._tree.text, self._tree.above(self._root, ".python-version"))
        stated = [*re.findall(r"(?:with [Pp]ython|--python-version)[ =](\S+)", header), *chosen]
        for text in stated:
            if found := re.search(r"^[^#\n\d]*(\d+\.\d+(?:\.\d+)?)", text, re.MULTILINE):
                # Without its third number, it is the newest of its series.
                return f">={found[1]}" + ".99" * (found[1].count(".") == 1)
        for manifest in self._tree.above(self._root, pypi.MANIFEST):
            with suppress(*MISSHAPEN):
                return str(self._tree.toml(manifest)["project"]["requires-python"])
        return ""


def _name(package: str) -> str:
    return canonical(ECOSYSTEM, package)


def _unclassified(line: RequirementLine, reason: str) -> Unclassified:
    return Unclassified(scope=line.path, ecosystem=ECOSYSTEM, package=line.name, reason=reason)
