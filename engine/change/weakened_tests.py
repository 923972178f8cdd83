"""Noticing that a repair went green by changing the check instead of the code.

These are observations for the reviewer and hold nothing back, since a test can be wrong too.
"""

import asyncio
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import PurePosixPath

from engine.change.workspace import Workspace
from engine.gateways.git import Repository
from engine.gateways.git.blobs import Blob, FileChange, file_changes, object_reader
from stores.database import Tx
from stores.formats import limits
from stores.settings.gates import GATES_FILE
from stores.text import counted, one_line, shorten, storable
from stores.work import items, runs
from stores.work.runs import FailedGate, Run

MOST_OBSERVATIONS = 30
_MOST_QUOTED = 3

TEST_FILE = re.compile(
    r"(?:^|/)(?:tests?|specs?|__tests__)/|(?:^|/)(?:test_[^/]*|tests?\.\w+)$"
    r"|[._-](?:test|spec)\.\w+$|Tests?\.\w+$"
)
_EXPECTED_OUTPUT = re.compile(r"\.(?:snap|golden|ambr)$|(?:^|/)(?:__snapshots__|testdata)/")
_CONFIGURATION = re.compile(
    r"(?:^|/)(?:conftest\.py|\.?pytest\.(?:ini|toml)|tox\.ini|noxfile\.py|setup\.cfg|pyproject\.toml"
    r"|\.?ruff\.toml|\.?mypy\.ini|\.flake8|package\.json|tsconfig[\w.]*\.json|\.mocharc\.\w+"
    r"|(?:jest|vitest|vite|eslint)\.config\.\w+|\.eslint\w+(?:\.\w+)?|Cargo\.toml|\.golangci\.\w+)$"
)
_RECIPES = {"make": ("Makefile", "GNUmakefile", "makefile"), "just": ("justfile", "Justfile")}
_DEFINITION = re.compile(
    r"^[ \t]*(?:async +)?def +(test\w*)"
    r"|^func +((?:Test|Example|Fuzz)\w*)"
    r"|#\[(?:\w+::)?test\b[^\n]*?\](?:\s*#\[[^\n]*?\])*\s*(?:pub +)?(?:async +)?fn +(\w+)"
    r"|(?<![\w.])[xf]?(?:it|test)(?:\.\w+)*\( *[\"'`]([^\n]+?)[\"'`] *[,)]",
    re.MULTILINE,
)
_SKIP = re.compile(
    r"\bmark\.(?:skip|skipif|xfail)\b|\bpytest\.(?:skip|xfail|importorskip)\(|\b[sS]kipTest\b"
    r"|@(?:unittest\.)?(?:skip\w*|expectedFailure)\b|\b__test__ *= *False"
    r"|\b(?:it|test|describe|suite|t|this)(?:\.\w+)?\.(?:skip\w*|only|todo|failing|fails)\b"
    r"|\b(?:xit|xtest|xdescribe|fit|fdescribe)\( *[\"'`]|[{,] *(?:skip|todo|only): "
    r"|\.Skip(?:f|Now)?\(|^//go:build |#\[(?:ignore|should_panic)|@(?:Disabled|Ignore)\b"
)
_SILENCING = re.compile(
    r"# *(?:noqa|type: *ignore|pyright: *ignore|pylint: *disable|ruff: *noqa|mypy: *ignore)"
    r"|eslint-disable|@ts-(?:ignore|nocheck|expect-error)|#!?\[allow\(|// *nolint"
)
_ASSERTION = re.compile(
    r"\bassert|\bexpect\(|\.(?:to[A-Z]\w+|should)\b|\braises\(|\brequire\.[A-Z]"
    r"|\bt\.(?:Error|Fatal|Fail)\w*\("
)
_SELECTION = re.compile(
    r"(?i)ignore|deselect|exclude|skip|xfail|addopts|testpaths|norecursedirs|python_(?:files|functions)"
    r"|modifyitems|test(?:Match|Regex|NamePattern)|passWithNoTests|fail.under|threshold|strict"
    r"|\b(?:auto)?tests? *= *false|\"(?:test|lint|check)[\w:]*\" *:|\|\| *true|[\"']off[\"']"
)
_COMMENT = re.compile(r"#(?!!?\[)|//(?!go:)")


@dataclass(frozen=True)
class _Edit:
    path: str
    old: str | None
    new: str | None


async def weakened_since_red(space: Workspace) -> list[str]:
    """Against each red attempt at this work, in this item and in those that it resumes."""
    repository, found = space.repository, []
    for red, failed in await space.step.read(partial(_red_attempts, run=space.run)):
        if await repository.resolve(red):
            found += await weakened_tests(repository, red, space.commit, space.run.base, failed)
    return list(dict.fromkeys(found))


def _red_attempts(tx: Tx, run: Run) -> list[tuple[str, tuple[FailedGate, ...]]]:
    found = [(run.attempt_commits.get(n), it.failed) for n, it in enumerate(run.repairs, start=1)]
    item = items.get(tx, run.item_id)
    resumed = item.chosen or item.resumes
    if run.continues and resumed and (earlier := runs.find(tx, resumed)):
        found = [*_red_attempts(tx, earlier), (earlier.commit, earlier.failed_gates), *found]
    return [(commit, failed) for commit, failed in found if commit and failed]


async def weakened_tests(
    repository: Repository, red: str, repaired: str, base: str, failed: Sequence[FailedGate]
) -> list[str]:
    """`base` is what `repaired` sits on. Whatever trunk changed after `red` is not the repair's."""
    red_base = await repository.merge_base(red, base) or base
    own = {
        *await repository.changed_paths(red_base, red),
        *await repository.changed_paths(base, repaired),
    }
    changes = [it for it in await file_changes(repository, red, repaired) if it.path in own]
    found = await asyncio.to_thread(lambda: _observe(repository, changes, failed))
    more = len(found) - MOST_OBSERVATIONS
    return [*found[:MOST_OBSERVATIONS], *([f"There are {more} more."] if more > 0 else [])]


def _observe(
    repository: Repository, changes: Sequence[FileChange], failed: Sequence[FailedGate]
) -> list[str]:
    failing = {test for gate in failed for test in gate.tests}
    found: list[str] = []
    with object_reader(repository) as reader:

        def text(blob: Blob | None) -> str | None:
            if blob is None or blob.size > limits.DOCUMENT:
                return blob.id if blob else None
            return b"".join(reader.chunks(blob.id)).decode("utf-8-sig", errors="replace")

        for change in changes:
            edit = _Edit(storable(change.path), text(change.old), text(change.new))
            found += [*_of_tests(edit, failing), *_of_checks(edit, failed)]
    return sorted(found, key=lambda observation: "failing" not in observation)


def _of_tests(edit: _Edit, failing: set[str]) -> Iterator[str]:
    path, before = edit.path, _tests_in(edit.old or "")
    red = [name for name in before if any(_is_named(name, test) for test in failing)]
    # Rust keeps its tests in the source file.
    if not (TEST_FILE.search(path) or red or (before and path.endswith(".rs"))):
        return
    if edit.new is None:
        held = f", which held the failing {', '.join(red)}," if red else ""
        yield f"The test file {path}{held} was deleted or moved."
        return
    if skips := _matching(_SKIP, _only_in(edit.new, edit.old or "")):
        yield f"{path} now skips, singles out or expects the failure of a test: {_quote(skips)}"
    after = _tests_in(edit.new)
    for name, body in before.items():
        test = f"The {'failing ' if name in red else ''}test {shorten(name, 120)} in {path}"
        if name not in after:
            yield f"{test} was removed or renamed."
            continue
        gone, come = _only_in(body, after[name]), _only_in(after[name], body)
        if assertions := _matching(_ASSERTION, gone):
            instead = _matching(_ASSERTION, come)
            what = counted(len(assertions), "assertion") + (" changed" if instead else " removed")
            yield f"{test} had {what}: {_difference(assertions, instead)}"
        elif name in red and (gone or come):
            yield f"{test} was edited: {_difference(gone, come)}"
    gone = _only_in(_outside_tests(edit.old or ""), edit.new)
    if TEST_FILE.search(path) and (assertions := _matching(_ASSERTION, gone)):
        yield f"{path} had assertions removed or changed: {_quote(assertions)}"


def _of_checks(edit: _Edit, failed: Sequence[FailedGate]) -> Iterator[str]:
    path, old, new = edit.path, edit.old or "", edit.new or ""
    gone, come = _only_in(old, new), _only_in(new, old)
    runs_it = [gate.name for gate in failed if _runs(gate.command, path)]
    if runs_it and (gone or come) and not _tests_in(old):
        edited = _difference(gone, come)
        yield f"{path}, which the failing gate {runs_it[0]} names, was edited: {edited}"
    elif path == GATES_FILE and gone:
        yield f"{path} was edited: {_difference(gone, come)}"
    elif _CONFIGURATION.search(path):
        gone, come = (
            _matching(_SELECTION, gone),
            _matching(_SELECTION, come) or _naming(failed, come),
        )
        if gone or come:
            yield f"{path} changes what is checked: {_difference(gone, come)}"
    elif _EXPECTED_OUTPUT.search(path) and gone:
        yield f"The expected output in {path} was changed."
    if silenced := [line for line in _new_lines(new, old) if _SILENCING.search(line)]:
        yield f"{path} now silences a checker: {_quote(silenced)}"


def _tests_in(source: str) -> dict[str, str]:
    """Each test's text by its name. It runs on while lines are indented below its first."""
    found: dict[str, str] = {}
    starts = list(_DEFINITION.finditer(source))
    for match, following in zip(starts, [*starts[1:], None], strict=False):
        start = source.rfind("\n", 0, match.start()) + 1
        text = source[start : following.start() if following else None]
        depth = len(text) - len(text.lstrip(" \t"))
        end = re.compile(rf"\n[ \t]{{0,{depth}}}[^\s)}}]").search(text, match.end() - start)
        name = match[match.lastindex or 0]
        found[name] = found.get(name, "") + text[: end.start() if end else None] + "\n"
    return found


def _outside_tests(source: str) -> str:
    return "\n".join(_only_in(source, "".join(_tests_in(source).values())))


def _is_named(name: str, test: str) -> bool:
    """A runner adds the class, module or suite before a name, and the case after it."""
    return bool(re.search(rf"(?:^|[.:] ?|[\u203a>] ){re.escape(name)}(?:$|[\[/])", test))


def _runs(command: str, path: str) -> bool:
    words = [word.removeprefix("./") for word in re.split(r"[\s;&|()<>\"'=]+", command)]
    return path in words or any(path in _RECIPES.get(word, ()) for word in words)


def _naming(failed: Sequence[FailedGate], lines: Sequence[str]) -> list[str]:
    names = [PurePosixPath(file).name for gate in failed for file in gate.files]
    names += [test for gate in failed for test in gate.tests]
    return [line for line in lines if any(name in line for name in names)]


def _new_lines(text: str, other: str) -> list[str]:
    """Lines that were only moved or indented do not count."""
    ours, theirs = (Counter(" ".join(it.split()) for it in s.split("\n")) for s in (text, other))
    return [line for line in (ours - theirs).elements() if line]


def _only_in(text: str, other: str) -> list[str]:
    """Without comments, so that a line that was commented out is one that has gone."""
    return [line for line in _new_lines(text, other) if not _COMMENT.match(line)]


def _matching(pattern: re.Pattern[str], lines: Sequence[str]) -> list[str]:
    return [line for line in lines if pattern.search(line)]


def _difference(gone: Sequence[str], come: Sequence[str]) -> str:
    if gone and come:
        return f"{_quote(gone)} became {_quote(come)}"
    return f"{_quote(gone)} is gone" if gone else f"{_quote(come)} is new"


def _quote(lines: Sequence[str]) -> str:
    shown = ", ".join(f"`{one_line(line, 160)}`" for line in lines[:_MOST_QUOTED])
    return shown + (f" and {len(lines) - _MOST_QUOTED} more" if len(lines) > _MOST_QUOTED else "")
