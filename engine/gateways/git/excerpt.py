"""As much of a diff as fits in a prompt, shared fairly between its files.

The whole diff goes to a file and is read twice, to measure and then to quote, so memory is bounded
by the room. Attributes have no say, since the change could set them to hide a file.
"""

import asyncio
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from engine.gateways.git.blobs import LARGEST_FILE, file_changes
from engine.gateways.git.repository import Repository
from stores.text import counted, one_line

_GENERATED = re.compile(
    r"(^|/)(node_modules|vendor|dist|__snapshots__)/"
    r"|(\.lock|\.lockb|\.lockfile|[-.]lock\.(json|ya?ml)|\.min\.(js|css)|\.map|\.snap|\.svg|\.pb\.go"
    r"|_pb2\.py|(^|/)(go\.sum|npm-shrinkwrap\.json|Package\.resolved))$"
)
_HEADER = b"diff --git "
_NAMES = re.compile(r'"?a/.*? "?b/(.*?)"?$')
_JUNK = re.compile("[\x01-\x08\x0e-\x1a\x1c-\x1f\ufffd]")
_BLOCK = 1 << 16
_LONGEST_LINE = 1000
_SMALLEST_SHARE = 600
_ROOM_FOR_A_NOTE = 120


@dataclass(frozen=True)
class Excerpt:
    text: str
    cut: bool
    whole: Path

    def all_text(self) -> Iterator[str]:
        """Blocking. The excerpt and then the whole diff, in pieces that end with a line."""
        yield self.text
        with self.whole.open(encoding="utf-8", errors="replace") as file:
            while piece := file.read(_BLOCK) + file.readline(_BLOCK):
                yield piece


@dataclass
class _File:
    name: str
    offset: int
    size: int = 0
    lines: int = 0
    is_edit: bool = True
    is_binary: bool = False

    @property
    def is_generated(self) -> bool:
        return self.is_binary or bool(_GENERATED.search(self.name))

    @property
    def need(self) -> int:
        return len(self.name) + _ROOM_FOR_A_NOTE if self.is_binary else self.size


async def excerpt(
    repository: Repository,
    old: str,
    new: str,
    whole: Path,
    room: int,
    leave_out: Collection[str] = (),
) -> Excerpt:
    """`old` and `new` are object ids. The whole diff is left in the file `whole`."""
    changes = await file_changes(repository, old, new)
    large = [each.path for each in changes if each.is_large and each.path not in leave_out]
    await repository.git.read(
        *("diff-tree", "-r", "-M", "--patch", "--text", f"--output={whole}", old, new, "--"),
        *(f":(exclude,literal){path}" for path in (*leave_out, *large)),
        env={"GIT_NO_REPLACE_OBJECTS": "1"},
    )
    unread = [f"[not shown: {one_line(it)}, over {LARGEST_FILE >> 20} MiB]\n" for it in large]
    return await asyncio.to_thread(_fit, whole, room, unread)


def _fit(whole: Path, room: int, unread: Sequence[str]) -> Excerpt:
    with whole.open("rb") as diff:
        files = sorted(_measure(diff), key=lambda it: it.is_generated)
        fits = sum(it.need for it in files) + sum(map(len, unread)) <= room
        for_names = 0 if fits else room // 6
        shares = _shares(files, room - for_names)
        shown = [_quote(diff, it, shares[it.offset]) for it in files if it.offset in shares]
    left = [it for it in files if it.offset not in shares]
    names = [*unread, *(f"[not shown: {it.name}, {counted(it.lines, 'line')}]\n" for it in left)]
    spare = room - sum(map(len, shown)) - _ROOM_FOR_A_NOTE * (not fits)
    for number, name in enumerate(names):
        if (spare := spare - len(name)) < 0:
            shown.append(f"[not shown: {counted(len(names) - number, 'more file')}]\n")
            break
        shown.append(name)
    return Excerpt("".join(shown), not fits or bool(unread), whole)


def _measure(diff: IO[bytes]) -> list[_File]:
    files: list[_File] = []
    offset, begins_line = 0, True
    while piece := diff.readline(_BLOCK):
        if begins_line and piece.startswith(_HEADER):
            names = _decoded(piece.removeprefix(_HEADER)).rstrip("\n")
            named = _NAMES.match(names)
            files.append(_File(named[1] if named else names, offset))
        file = files[-1]
        if file.lines == 1 and piece.startswith((b"new file", b"deleted file")):
            file.is_edit = False
        file.lines += begins_line
        file.size += len(piece)
        offset += len(piece)
        begins_line = piece.endswith(b"\n")
    for file in files:
        diff.seek(file.offset)
        file.is_binary = _is_binary(diff.read(min(file.size, _BLOCK)))
    return files


def _is_binary(sample: bytes) -> bool:
    """A few NUL bytes do not make it so, and nor does UTF-16."""
    if b"\0" not in sample:
        return False
    content = sample.partition(b"\n@@")[2].partition(b"\n")[2]
    text = _decoded(content)
    return len(text) < len(content) / 5 or len(_JUNK.findall(text)) > len(text) / 5


def _shares(files: Sequence[_File], room: int) -> dict[int, int]:
    """By offset. Generated files get what source leaves, and a tenth of the room at least."""
    source = [it for it in files if not it.is_generated]
    generated = [it for it in files if it.is_generated]
    shares = _equal_shares(source, room - min(room // 10, sum(it.need for it in generated)))
    return shares | _equal_shares(generated, room - sum(shares.values()))


def _equal_shares(files: Sequence[_File], room: int) -> dict[int, int]:
    """What a small file does not need goes to the rest. Among too many, edits come first."""
    chosen, left = [], room
    for file in sorted(files, key=lambda it: (not it.is_edit, it.need)):
        if (left := left - min(file.need, _SMALLEST_SHARE)) < 0:
            break
        chosen.append(file)
    shares = {}
    for number, file in enumerate(sorted(chosen, key=lambda it: it.need)):
        shares[file.offset] = min(file.need, room // (len(chosen) - number))
        room -= shares[file.offset]
    return shares


def _quote(diff: IO[bytes], file: _File, share: int) -> str:
    if file.is_binary:
        return f"[not shown: {file.name}, which is binary]\n"
    diff.seek(file.offset)
    if file.size <= share:
        return _decoded(diff.read(file.size))
    lines: list[str] = []
    left = share - len(file.name) - _ROOM_FOR_A_NOTE
    while len(lines) < file.lines:
        line = _clipped_line(diff, min(_LONGEST_LINE, share // 4))
        if (left := left - len(line)) < 0:
            rest = file.lines - len(lines)
            lines.append(f"[not shown: the last {rest} of {file.lines} lines for {file.name}]\n")
            break
        lines.append(line)
    return "".join(lines)


def _clipped_line(diff: IO[bytes], longest: int) -> str:
    piece = kept = diff.readline(longest)
    skipped = 0
    while piece and not piece.endswith(b"\n"):
        piece = diff.readline(_BLOCK)
        skipped += len(piece.removesuffix(b"\n"))
    note = f"[not shown: {skipped} more bytes of this line]" if skipped else ""
    return _decoded(kept).removesuffix("\n") + note + "\n"


def _decoded(content: bytes) -> str:
    return content.replace(b"\0", b"").decode(errors="replace")
