"""The tests that name what a loop has changed. They are searched for, and never run."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePosixPath

from engine.change.weakened_tests import TEST_FILE
from engine.gateways.git import Repository
from stores.record import Record
from stores.text import storable

_KNOWN_BY_FOLDER = ("__init__", "__main__", "index", "mod", "lib", "main")
_PLAIN_GREP = ("--no-color", "--no-line-number", "--no-column", "--full-name", "-I", "-z")


class AffectedTest(Record):
    path: str
    changed: bool
    names: tuple[str, ...]
    """The changed files that it names, or is named after."""


class Affected(Record):
    changed: tuple[str, ...]
    tests: tuple[AffectedTest, ...]
    unnamed: tuple[str, ...]
    """Changed files that are no tests, and that no test names."""


def name_of(path: str) -> str:
    """What other code would call it."""
    file = PurePosixPath(path)
    stem = file.name.split(".")[0] or file.name
    return file.parent.name if stem in _KNOWN_BY_FOLDER and file.parent.name else stem


async def affected_by(repository: Repository, tree: str, changed: Sequence[str]) -> Affected:
    code = [path for path in changed if not TEST_FILE.search(path)]
    by_name = defaultdict(list)
    for path in code:
        by_name[name_of(path)].append(path)
    listed = await repository.git.read_list("ls-tree", "-r", "-z", "--name-only", tree)
    mentions = await _mentions(repository, tree, list(by_name))
    tests = []
    for path in filter(TEST_FILE.search, map(storable, listed)):
        said = mentions[path] | {_subject_of(path)}
        names = sorted(file for name in said & by_name.keys() for file in by_name[name])
        if names or path in changed:
            tests.append(AffectedTest(path=path, changed=path in changed, names=tuple(names)))
    named = {file for test in tests for file in test.names}
    unnamed = tuple(path for path in code if path not in named)
    return Affected(changed=tuple(changed), tests=tuple(tests), unnamed=unnamed)


def _subject_of(test: str) -> str:
    stem = name_of(test).removeprefix("test_")
    for ending in ("_test", "_spec", "-test", "-spec", "Tests", "Test"):
        stem = stem.removesuffix(ending)
    return stem


async def _mentions(repository: Repository, tree: str, names: list[str]) -> dict[str, set[str]]:
    """By file, which of the names it has as whole words."""
    found = defaultdict(set)
    patterns = [part for name in names if "\n" not in name for part in ("-e", name)]
    if patterns:
        output = await repository.git.read_or_none(
            "grep", *_PLAIN_GREP, "--only-matching", "-w", "-F", *patterns, tree, "--"
        )
        for line in (output or "").split("\n"):
            place, _, name = line.partition("\0")
            found[storable(place.removeprefix(f"{tree}:"))].add(name)
    return found
