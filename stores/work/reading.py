"""What the owner has read of a piece of work: the files they ticked off, the versions they saw."""

from typing import NamedTuple

from stores.database import Tx
from stores.work import items
from stores.work.comments import OF_THE_PIECE


class Version(NamedTuple):
    """A change that is saved: the commit that holds it, and the one that it changes."""

    base: str
    tip: str


class ReadFile(NamedTuple):
    path: str
    content: str
    """Differs whenever the file does, which is how a change to it takes its tick away."""


def read_files(tx: Tx, item_id: str) -> frozenset[ReadFile]:
    query = f"SELECT path, content FROM read_files WHERE {OF_THE_PIECE}"
    return frozenset(ReadFile(*row) for row in tx.execute(query, (items.piece_of(tx, item_id),)))


def tick(tx: Tx, item_id: str, file: ReadFile) -> None:
    tx.execute("INSERT OR IGNORE INTO read_files VALUES (?, ?, ?)", (item_id, *file))


def untick(tx: Tx, item_id: str, file: ReadFile) -> None:
    query = f"DELETE FROM read_files WHERE {OF_THE_PIECE} AND path = ? AND content = ?"
    tx.execute(query, (items.piece_of(tx, item_id), *file))


def looks(tx: Tx, item_id: str) -> list[Version]:
    """Newest first."""
    query = f"SELECT base, tip FROM looks WHERE {OF_THE_PIECE} ORDER BY seq DESC"
    return [Version(*row) for row in tx.execute(query, (items.piece_of(tx, item_id),))]


def note_look(tx: Tx, item_id: str, version: Version) -> None:
    if looks(tx, item_id)[:1] != [version]:
        tx.execute("INSERT INTO looks VALUES (NULL, ?, ?, ?)", (item_id, *version))
