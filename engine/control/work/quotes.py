"""The lines that a comment is about, from a `PATH:LINE` that the owner typed."""

import asyncio
import os
import re
import tempfile
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path

from engine.control.work.diffs import ChangedFile, Work, files_in
from stores.errors import InvalidInput, NotFound
from stores.formats import limits
from stores.text import counted, shorten, storable
from stores.work.comments import Quote

_LOCATION = re.compile(r"(.+):([0-9]{1,18})(?:-([0-9]{1,18}))?", re.DOTALL)
_MOST_LINES = 40
_LONGEST_LINE = 400
_LOOKED_AT_BY_GIT = 8000


def quote_of(path: str, lines: Mapping[int, str], commit: str | None, *, removed: bool) -> Quote:
    numbers = sorted(lines)
    kept = [*numbers[: _MOST_LINES - 1], numbers[-1]]
    quoted = {number: as_quoted(lines[number]) for number in kept}
    return Quote(path=storable(path), lines=quoted, removed=removed, commit=commit)


def as_quoted(code: str) -> str:
    """A carriage return would let the rest of the line pass for one of its own."""
    return shorten(code.removesuffix("\r").replace("\r", "␍"), _LONGEST_LINE)


async def quote_at(work: Work, location: str, *, removed: bool = False) -> Quote:
    """Any line of any text file will do. Those of a deleted file are the ones that it had."""
    if not (match := _LOCATION.fullmatch(location.strip())):
        raise InvalidInput(f"'{location}' is not PATH:LINE, such as app.py:12 or app.py:12-15.")
    first, last = int(match[2]), int(match[3] or match[2])
    if not 1 <= first <= last:
        raise InvalidInput(f"'{location}' names no lines. They count from 1, and upwards.")
    path, changed = _inside(work, match[1]), await _changed_files(work)
    file = next((it for it in reversed(changed) if it.path == path), None)
    if file is None and (moved := next((it for it in changed if it.old_path == path), None)):
        if not removed:
            raise InvalidInput(f"The change renames {path} to {moved.path}. Use that name.")
        file = moved
    removed = removed or (file is not None and "deleted" in file.remarks)
    try:
        lines = await lines_of(work, (removed and file and file.old_path) or path, before=removed)
    except NotFound as error:
        nearest = get_close_matches(path, [it.path for it in changed if it is not file], 1, 0.5)
        advice = f"Did you mean {nearest[0]}?" if nearest else "`foundry queue diff` lists them."
        raise NotFound(f"{error} {advice}") from None
    if last > len(lines):
        raise InvalidInput(f"{path} has {counted(len(lines), 'line')}, so there is no line {last}.")
    chosen = dict(enumerate(lines[first - 1 : last], start=first))
    return quote_of(file.path if file else path, chosen, work.tip, removed=removed)


async def lines_of(work: Work, path: str, *, before: bool = False) -> list[str]:
    content = await _content(work, path, before=before)
    if content is None:
        raise NotFound(f"The work {'had' if before else 'has'} no file {path}.")
    if b"\0" in content[:_LOOKED_AT_BY_GIT]:
        raise InvalidInput(f"{path} is binary, so it has no lines. Say it in a note instead.")
    return content.decode(errors="replace").removesuffix("\n").split("\n") if content else []


def _inside(work: Work, typed: str) -> str:
    path = Path(os.path.normpath(typed))
    for root in (work.repository.checkout, *([work.run.worktree] if work.run else [])):
        if path.is_relative_to(root):
            path = path.relative_to(root)
    if path.is_absolute() or path.parts[:1] in ((), ("..",), (".git",)):
        raise InvalidInput(
            f"{typed} is no file of the work. Give a path from the repository's root."
        )
    return str(path)


async def _changed_files(work: Work) -> list[ChangedFile]:
    with tempfile.NamedTemporaryFile(prefix="foundry-") as diff:
        await work.write_diff(Path(diff.name), context=0)
        return await asyncio.to_thread(files_in, Path(diff.name))


async def _content(work: Work, path: str, *, before: bool) -> bytes | None:
    """A link is its own text, as in a diff, and is never followed."""
    if "\0" in path:
        return None
    if commit := work.base if before else work.tip:
        git = work.repository.git
        listed = await git.read("ls-tree", "--long", commit, "--", f":(literal){path}")
        if listed.split()[1:2] != ["blob"]:
            return None
        _, _, blob, size = listed.split()[:4]
        limits.require_within(int(size), limits.BULK, path)
        text = os.fsencode(await git.read("cat-file", "blob", blob))
        return text.ljust(int(size), b"\n")  # Reading drops a last newline.
    assert work.run is not None, "work that has no commit is in a worktree"
    return await asyncio.to_thread(_on_disk, work.run.worktree.resolve() / path)


def _on_disk(file: Path) -> bytes | None:
    if file.parent.resolve() != file.parent:
        return None
    if file.is_symlink():
        return os.fsencode(file.readlink())
    if not file.is_file():
        return None
    limits.require_within(file.stat().st_size, limits.BULK, file.name)
    return file.read_bytes()
