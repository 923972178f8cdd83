"""Exporting events to `events/YYYY-MM.jsonl`, each exactly once.

The database is the record and these files are a copy for other tools. A file and a database cannot
be written atomically together, so the saved position is only a lower bound: before appending, the
exporter looks at the last line that the file already has.
"""

import asyncio
import mmap
import os
import re
from functools import partial
from itertools import groupby
from pathlib import Path

from stores import events, marks
from stores.database import Tx
from stores.disk.files import create_privately
from stores.events import StoredLine
from stores.store import Store

_MARK = "exported_seq"
_SAVE_EVERY = 500
_LEADING_ID = re.compile(rb'\{"id":"([\w-]+)"')


def start_over(tx: Tx) -> None:
    """For a home that has the database and none of the files."""
    marks.remove(tx, _MARK)


class EventLog:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._exported: int | None = None
        self._saved = 0

    async def export(self) -> None:
        db = self._store.db
        if self._exported is None:
            self._exported = self._saved = int(await db.read(lambda tx: marks.get(tx, _MARK)) or 0)
        # Only as far as there is now: chasing a busy writer would never end.
        last = await db.read(events.last_seq)
        while self._exported < last:
            batch = await db.read(partial(events.lines_after, seq=self._exported))
            for month, lines in groupby(batch, lambda line: line.month):
                await self._append(self._store.home.events / f"{month}.jsonl", list(lines))
            self._exported = batch[-1].seq
        if self._exported - self._saved >= _SAVE_EVERY:
            await db.transaction(partial(marks.put, name=_MARK, value=self._exported))
            self._saved = self._exported

    async def _append(self, path: Path, lines: list[StoredLine]) -> None:
        last_id = await asyncio.to_thread(_last_whole_event, path)
        written = await self._store.db.read(lambda tx: events.seq_of(tx, last_id)) or 0
        text = "".join(line.text + "\n" for line in lines if line.seq > written)
        await asyncio.to_thread(_append_durably, path, text.encode())


def _last_whole_event(path: Path) -> str:
    """The id on the file's last line, after cutting off a line that a crash left unfinished."""
    if not path.exists() or not path.stat().st_size:
        return ""
    with path.open("r+b") as file:
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            size, end = len(content), content.rfind(b"\n") + 1
            start = content.rfind(b"\n", 0, max(end - 1, 0)) + 1
            match = _LEADING_ID.match(content[start : min(end, start + 200)])
        if end < size:
            file.truncate(end)
    return match[1].decode() if match else ""


def _append_durably(path: Path, lines: bytes) -> None:
    with create_privately(path).open("ab") as file:
        file.write(lines)
        file.flush()
        os.fsync(file.fileno())
