"""Noticing a lost database, and the copies and the log that bring it back."""

import os
import shutil
import sqlite3
from contextlib import closing, suppress
from datetime import timedelta
from functools import partial

import pytest

from stores import marks, times
from stores.database import all_or_nothing
from stores.errors import DatabaseLost
from stores.recovery import copies, redo_log
from stores.store import open_store
from tests.support.recovery import contents, lose, snapshot


def put(store, value, name="x"):
    return store.db.transaction(partial(marks.put, name=name, value=value))


async def fill(store):
    rows = [(f"{n:0200}", n) for n in range(400)]
    await store.db.transaction(
        lambda tx: tx.executemany("INSERT INTO reported VALUES (?, ?)", rows)
    )


def overwrite(path, offset):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(b"\xff" * 4096)


LOSSES = {
    "deleted": (lambda path: path.unlink(), "is missing"),
    "emptied": (lambda path: os.truncate(path, 0), "is empty"),
    "one byte": (lambda path: os.truncate(path, 1), "is empty"),
    "halved": (lambda path: os.truncate(path, path.stat().st_size // 2), "is damaged"),
    "no header": (partial(overwrite, offset=0), "is damaged"),
}


@pytest.mark.parametrize("made_by_the_release", [False, True])
@pytest.mark.parametrize("loss", LOSSES)
async def test_a_lost_database_is_named_and_never_replaced(store, home, loss, made_by_the_release):
    await fill(store)
    await store.db.close()
    if made_by_the_release:
        shutil.rmtree(home.redo_log)
    harm, cause = LOSSES[loss]
    harm(home.database)
    left = home.database.exists() and home.database.read_bytes()

    async with open_store(home) as later:
        assert cause in str(await later.db.loss())
        for use in (put(later, 1), later.db.read(lambda _: None), later.db.revision()):
            with pytest.raises(DatabaseLost, match=f"{cause}.*`foundry restore`"):
                await use

    assert (home.database.exists() and home.database.read_bytes()) == left


@pytest.mark.parametrize("loss", ["deleted", "emptied", "halved"])
async def test_an_open_connection_notices_too(store, home, loss):
    await fill(store)
    await store.db.close()
    await put(store, 1)
    harm, cause = LOSSES[loss]
    harm(home.database)
    with pytest.raises(DatabaseLost, match=cause):
        await put(store, 2)
    await store.db.close()
    async with open_store(home) as later:
        assert cause in str(await later.db.loss())


async def test_a_wal_file_alone_shows_that_there_was_a_database_and_is_kept(store, home):
    home.create()
    (home.root / "foundry.db-wal").write_bytes(b"pages")
    with pytest.raises(DatabaseLost, match="is missing"):
        await put(store, 1)
    assert snapshot(home.root) == {home.root / "foundry.db-wal": b"pages"}


async def test_damage_that_one_process_finds_stops_every_other(store, home):
    await fill(store)
    await store.db.close()
    overwrite(home.database, home.database.stat().st_size - 4096)
    assert await store.db.loss() is None
    with pytest.raises(DatabaseLost, match="is damaged"):
        await store.db.verify()
    async with open_store(home) as later:
        assert "is damaged" in str(await later.db.loss())


async def test_a_copy_put_back_by_hand_is_noticed(store, home):
    await put(store, 1)
    await store.db.read(partial(copies.take_todays, home))
    for value in (2, 3):
        await put(store, value)
    await store.db.close()
    lose(home)
    shutil.copy(copies.todays(home), home.database)
    with pytest.raises(DatabaseLost, match="older than the rest of this home"):
        await put(store, 4)


async def test_replay_gives_every_table_exactly_what_was_committed(store, home):
    def anything(tx):
        tx.execute("CREATE TABLE novel (key BLOB PRIMARY KEY, text TEXT, real REAL) WITHOUT ROWID")
        rows = [(b"\x00\xff", 'é\n,"after":1,"at":2}\n', 0.1), (b"", None, 1e300)]
        tx.executemany("INSERT INTO novel VALUES (?, ?, ?)", rows)
        with suppress(KeyError), all_or_nothing(tx):
            tx.execute("DELETE FROM novel")
            raise KeyError

    def never_committed(tx):
        position = redo_log.position_of(tx)
        lost = [("DELETE FROM marks", ())]
        redo_log.append(home, redo_log.Entry(lost, 1, position, position + 1e-6))
        with next(home.redo_log.iterdir()).open("ab") as log:
            log.write(b'{"statements":[["cut sh')

    await put(store, 1, "kept")
    await store.db.read(partial(copies.take_todays, home))
    await store.db.transaction(anything)
    await store.db.read(never_committed)
    await put(store, 2)

    with closing(sqlite3.connect(copies.todays(home), isolation_level=None)) as copy:
        assert redo_log.replay(home, copy) == 2
        assert redo_log.replay(home, copy) == 0
    assert contents(copies.todays(home)) == contents(home.database)


async def test_a_few_daily_copies_are_kept_with_the_log_that_they_need(store, home, monkeypatch):
    await put(store, 1)
    [needed], old, today = home.redo_log.iterdir(), home.redo_log / "2020-01-01.jsonl", times.now()
    old.touch()
    for day in range(5):
        monkeypatch.setattr(times, "now", lambda day=day: today + timedelta(days=day))
        await store.db.read(partial(copies.take_todays, home))
    kept = copies.kept(home)
    assert (len(kept), kept[0]) == (copies.DAYS_KEPT, copies.todays(home))
    assert {path.stat().st_mode & 0o777 for path in (*kept, needed)} == {0o600}
    assert list(home.redo_log.iterdir()) == [needed]
