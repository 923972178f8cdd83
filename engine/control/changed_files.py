"""An item's change, file by file. The diff stays on disk."""

import asyncio
import codecs
from dataclasses import dataclass
from pathlib import Path

from engine.control.diffs import write_diff
from stores.store import Store

_LONGEST_LINE = 1 << 20
_FILE = b"diff --git "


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


async def changed_files(store: Store, item_id: str, target: Path) -> list[ChangedFile]:
    await write_diff(store, item_id, target)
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
        case [b"new" | b"deleted" as fate, b"file", _]:
            file.remarks += (fate.decode(),)
        case [b"new", b"mode", mode]:
            file.remarks += (f"mode {mode.decode()}",)
        case [b"Binary", b"files", _]:
            file.remarks += ("binary",)
        case [b"rename", b"from", name]:
            file.remarks += (f"renamed from {_unquoted(name)}",)
        case [b"rename", b"to", name]:
            file.path = _unquoted(name)


def _unquoted(name: bytes) -> str:
    if name.startswith(b'"') and name.endswith(b'"'):
        name = codecs.decode(name[1:-1], "unicode_escape", "replace").encode("latin-1", "replace")
    return name.decode(errors="replace")
