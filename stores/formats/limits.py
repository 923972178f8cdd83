"""How large and how deeply nested anything that Foundry reads may be, and reading within that."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

from stores.errors import SettingsError

_KIB, _MIB = 1 << 10, 1 << 20

DOCUMENT = 4 * _MIB
"""Settings, gates, definitions and other files that a person writes."""
YAML = 128 * _KIB
"""Less, because its parser is slow."""
UNIT = 256 * _KIB
"""Less, because all of it goes into a prompt."""
AGENT_RECORD = 64 * _KIB
"""Likewise."""
LINE = 16 * _MIB
"""Of an agent's output or an event log."""
TEXT = 4 * _MIB
"""An objective, a note, a reason or anything else that a control is given."""
LOG = 8 * _MIB
"""What is kept of each stream of a gate or another command: half from either end."""
HOOK_LOG = 512 * _KIB
"""Likewise, of a git command that runs hooks."""
TRANSCRIPT = 144 * _MIB
INTAKE_LINE = 1 * _MIB
WEBHOOK = 1 * _MIB
EVIDENCE = 64 * _MIB
BULK = 256 * _MIB
"""What programs write: lockfiles, scanners' reports, registries' answers, an old ledger."""

DEPTH = 100
"""Of JSON. Well short of pydantic's 200, past which a stored event could not be read back."""
YAML_DEPTH = 32


class OverLimit(SettingsError, ValueError):
    """Also a ValueError, so that a parser's caller takes it like any other malformed input."""


def in_words(limit: int) -> str:
    return f"{limit // _MIB} MiB" if limit >= _MIB else f"{limit // _KIB} KiB"


def larger_than(limit: int) -> str:
    return f"larger than {in_words(limit)}"


def nested_beyond(depth: int) -> str:
    return f"nested more than {depth} levels deep"


def require_within(size: int, limit: int, where: object) -> None:
    if size > limit:
        raise OverLimit(f"{where}: {larger_than(limit)}")


def read(path: Path, limit: int) -> bytes:
    with path.open("rb") as file:
        return read_stream(file, limit, path)


def read_stream(file: IO[bytes], limit: int, where: object) -> bytes:
    """Stops at the limit, even on a pipe or a device that has no end."""
    content = bytearray()
    while piece := file.read(min(limit + 1, _MIB)):
        content += piece
        require_within(len(content), limit, where)
    return bytes(content)


def read_text(path: Path, limit: int = DOCUMENT) -> str:
    """Empty if there is no such file."""
    return read(path, limit).decode("utf-8-sig", errors="replace") if path.is_file() else ""


def lines(file: IO[bytes], limit: int) -> Iterator[bytes]:
    """One that is too long comes cut to exactly `limit` bytes, and the rest of it is skipped."""
    while piece := file.readline(limit):
        yield piece
        while is_cut(piece, limit):
            piece = file.readline(limit)


def is_cut(line: bytes, limit: int) -> bool:
    return len(line) == limit and not line.endswith(b"\n")


def load_json(
    content: bytes | str, pairs: Callable[[list[tuple[str, Any]]], Any] | None = None
) -> Any:
    """As `json.loads`, with `pairs` for its `object_pairs_hook`."""
    try:
        value = json.loads(content, object_pairs_hook=pairs)
    except RecursionError:
        raise OverLimit(nested_beyond(DEPTH)) from None
    level = [value]
    for _ in range(DEPTH + 1):
        if not (nests := [it for it in level if isinstance(it, dict | list)]):
            return value
        level = [part for it in nests for part in (it.values() if isinstance(it, dict) else it)]
    raise OverLimit(nested_beyond(DEPTH))
