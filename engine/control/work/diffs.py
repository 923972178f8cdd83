"""An item's change, whole or file by file. The diff stays on disk."""

import asyncio
import codecs
from dataclasses import dataclass
from pathlib import Path

from engine.change.workspace import SCRATCH, repository_of
from engine.change.worktree.pool import worktree_of
from engine.change.worktree.replay import find_preserved
from engine.change.worktree.unpreserved import work_of
from engine.control.work import by_hand
from engine.control.work.queue import Detail, detail
from engine.gateways.git import Repository, Worktree
from engine.gateways.git.repository import CONTEXT
from stores.errors import InvalidInput, Refused
from stores.store import Store
from stores.text import counted
from stores.work.items import State, WorkItem
from stores.work.reading import ReadFile, Version
from stores.work.runs import Run

_LONGEST_LINE = 1 << 20
_FILE = b"diff --git "


@dataclass(frozen=True)
class Work:
    """Where git has an item's change."""

    repository: Repository
    base: str
    tip: str | None = None
    """None while the change is only in the worktree of `run`."""
    landings: tuple[str, ...] = ()
    """Other commits may have come between these."""
    run: Run | None = None

    @property
    def version(self) -> Version | None:
        """None unless its two ends tell the whole of it."""
        return Version(self.base, self.tip) if self.tip and not self.landings[1:] else None

    async def write_diff(self, target: Path, context: int = CONTEXT) -> None:
        if self.landings:
            await self.repository.write_changes(self.landings, target, context)
        elif self.tip:
            await self.repository.write_diff(self.base, self.tip, target, context=context)
        elif run := self.run:
            worktree = Worktree(self.repository, run.worktree)
            await worktree.write_live_diff(self.base, [SCRATCH, *run.provided], target, context)


async def write_diff(store: Store, item_id: str, target: Path, attempt: int | None = None) -> None:
    """To a file, since it can be any size. It is empty if the item has changed nothing."""
    work = await find_work(store, await detail(store, item_id), attempt)
    target.write_bytes(b"")
    if work:
        await work.write_diff(target)


async def find_work(store: Store, found: Detail, attempt: int | None = None) -> Work | None:
    run, outcome = found.run, found.item.outcome
    if attempt is not None and (commit := commit_of_attempt(found.item, run, attempt)):
        assert run is not None
        repository = await repository_of(store, run)
        if await repository.resolve(commit) is None:
            raise Refused(f"Attempt {attempt} of {found.item.id} is gone: git has since pruned it.")
        return await _made_by(repository, (commit,))
    if run is None:
        return await _imported(store, found.item)
    repository = await repository_of(store, run)
    is_done = found.item.state is not State.RUNNING and not outcome.preservation_ref
    if outcome.landed_commit and is_done and not outcome.superseded:
        return await _made_by(repository, outcome.landings)
    if found.item.is_unpreserved:
        saved = await work_of(repository, run.but(title=found.item.objective))
        return Work(repository, run.base, saved.commit or run.base)
    if run.start and run.commit is None and worktree_of(run).exists():
        return Work(repository, run.base, run=run)
    if run.commit:
        ref = outcome.preservation_ref  # The owner may have added to the branch since.
        tip = await by_hand.snapshot(store, found.item)
        tip = tip or (ref and await find_preserved(repository, ref, fetch=False))
        return Work(repository, run.base, tip or run.commit)
    return None


def commit_of_attempt(item: WorkItem, run: Run | None, attempt: int) -> str | None:
    """None for the last attempt if no commit stands for it, since that is the item's own change."""
    made = run.attempts if run else 0
    if run is None or not 1 <= attempt <= made:
        raise InvalidInput(
            f"{item.id} has made {counted(made, 'attempt')}, so there is no attempt {attempt}."
        )
    if attempt < made and attempt not in run.attempt_commits:
        raise Refused(f"No work was kept from attempt {attempt} of {item.id}.")
    return run.attempt_commits.get(attempt)


async def _made_by(repository: Repository, commits: tuple[str, ...]) -> Work:
    parent = f"{commits[0]}^"
    return Work(repository, await repository.resolve(parent) or parent, commits[-1], commits)


async def _imported(store: Store, item: WorkItem) -> Work | None:
    """It has no run on record, and may have work all the same."""
    outcome = item.outcome
    if not (work := outcome.landed_commit or outcome.preservation_ref):
        return None
    project = store.registry.current().get(item.project)
    repository = await Repository.of(store.home, project)
    if not (tip := await find_preserved(repository, work, fetch=False)):
        raise Refused(f"The work of {item.id} is at {work}, which {project.path} does not have.")
    if outcome.landed_commit:
        return await _made_by(repository, outcome.landings)
    fork = await repository.merge_base(f"refs/heads/{project.branch}", tip)
    return Work(repository, fork or tip, tip)


@dataclass
class ChangedFile:
    path: str
    start: int
    stop: int
    """Its hunks are the diff's bytes from `start` to here."""
    added: int = 0
    removed: int = 0
    remarks: tuple[str, ...] = ()
    """That it is new, deleted, renamed or binary, or that its mode changed."""
    lines: int = 0
    """Of its hunks, with their headings."""
    old_path: str | None = None
    blob: str = ""
    mode: str = ""

    @property
    def as_read(self) -> ReadFile:
        return ReadFile(self.path, f"{self.mode} {self.blob}")


async def changed_files(
    store: Store, item_id: str, target: Path, attempt: int | None = None
) -> list[ChangedFile]:
    await write_diff(store, item_id, target, attempt)
    return await asyncio.to_thread(files_in, target)


def files_in(diff: Path) -> list[ChangedFile]:
    files: list[ChangedFile] = []
    at, in_hunks, whole = 0, False, True
    with diff.open("rb", buffering=_LONGEST_LINE) as file:
        while line := file.readline(_LONGEST_LINE):
            at += len(line)
            begins_a_line, whole = whole, line.endswith(b"\n")
            if begins_a_line and line.startswith(_FILE):
                files.append(ChangedFile(_path_of(line), at, at))
                in_hunks = False
            elif files and (in_hunks := in_hunks or line.startswith(b"@@")):
                files[-1].stop = at
                files[-1].lines += begins_a_line
                files[-1].added += begins_a_line and line.startswith(b"+")
                files[-1].removed += begins_a_line and line.startswith(b"-")
            elif files:
                files[-1].start = files[-1].stop = at
                _read_heading(files[-1], line.rstrip(b"\n"))
    return files


def _path_of(line: bytes) -> str:
    """The two names are the same length, unless it is a rename, which says more later."""
    names = line.removeprefix(_FILE).rstrip(b"\n")
    return _unquoted(names[len(names) // 2 + 1 :]).removeprefix("b/")


def _read_heading(file: ChangedFile, line: bytes) -> None:
    match line.split(b" ", 2):
        case [b"new" | b"deleted" as state, b"file", mode]:
            file.remarks += (state.decode(),)
            file.mode = mode.removeprefix(b"mode ").decode()
        case [b"new", b"mode", mode]:
            file.remarks += (f"mode {mode.decode()}",)
            file.mode = mode.decode()
        case [b"index", blobs, *modes]:  # Git's abbreviations lengthen as a repository grows.
            file.blob = blobs.partition(b"..")[2][:7].decode()
            file.mode = modes[0].decode() if modes else file.mode
        case [b"Binary", b"files", _]:
            file.remarks += ("binary",)
        case [b"rename", b"from", name]:
            file.old_path = _unquoted(name)
            file.remarks += (f"renamed from {file.old_path}",)
        case [b"rename", b"to", name]:
            file.path = _unquoted(name)


def _unquoted(name: bytes) -> str:
    if name.startswith(b'"') and name.endswith(b'"'):
        name = codecs.decode(name[1:-1], "unicode_escape", "replace").encode("latin-1", "replace")
    return name.decode(errors="replace")
