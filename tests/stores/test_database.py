import asyncio
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import pytest

from stores import database, marks, migrations
from stores.disk import locks
from stores.errors import SchemaError, StoreError
from stores.store import open_store


def put(store, value):
    return store.db.transaction(lambda tx: marks.put(tx, "x", value))


async def test_a_transaction_that_raises_leaves_nothing_and_rings_nothing(store):
    def half(tx):
        marks.put(tx, "x", 1)
        raise KeyError

    with pytest.raises(KeyError):
        await store.db.transaction(half)
    assert await store.db.read(lambda tx: marks.get(tx, "x")) is None
    assert not store.home.doorbell.exists()
    await put(store, 2)
    assert store.home.doorbell.exists()


async def test_no_read_waits_for_a_copy(store):
    await put(store, 1)
    begun, finish = threading.Event(), threading.Event()
    copying = asyncio.create_task(store.db.copy(lambda _: (begun.set(), finish.wait(60))[1]))
    await asyncio.to_thread(begun.wait)
    found = [await store.db.read(lambda tx: marks.get(tx, "x"), slow=it) for it in (False, True)]
    finish.set()
    assert (found, await copying) == ([1, 1], True)


async def test_an_engine_hears_of_its_own_commits_if_they_change_anything(store):
    heard = []
    store.db.after_own_commit = lambda: heard.append(True)
    await store.db.transaction(lambda _: None, urgent=False)
    assert not heard
    await store.db.transaction(lambda tx: marks.put(tx, "x", 1), urgent=False)
    assert heard == [True]


async def test_commits_are_durable(store):
    def settings(tx):
        return [
            tx.execute(f"PRAGMA {name}").fetchone()[0] for name in ("journal_mode", "synchronous")
        ]

    assert await store.db.transaction(settings) == ["wal", 2]


async def test_many_connections_creating_and_counting_at_once_lose_no_update(home):
    async def count():
        async with open_store(home) as store:
            for _ in range(10):
                await store.db.transaction(
                    lambda tx: marks.put(tx, "x", (marks.get(tx, "x") or 0) + 1)
                )
            return await store.db.read(lambda tx: marks.get(tx, "x"))

    assert max(await asyncio.gather(*(count() for _ in range(8)))) == 80


async def test_a_newer_schema_stops_even_a_process_that_is_already_connected(store):
    await put(store, 1)
    with closing(sqlite3.connect(store.home.database)) as other:
        other.execute(f"PRAGMA user_version = {migrations.LATEST + 1}")
    with pytest.raises(SchemaError, match="newer Foundry"):
        await put(store, 2)


async def test_a_newer_database_is_left_exactly_as_it_was(store):
    await put(store, 1)
    await store.db.close()
    with closing(sqlite3.connect(store.home.database)) as other:
        other.execute(f"PRAGMA user_version = {migrations.LATEST + 1}")
    before = store.home.database.read_bytes()

    with pytest.raises(SchemaError, match="Upgrade Foundry"):
        await put(store, 2)

    assert store.home.database.read_bytes() == before


async def test_the_database_is_backed_up_before_a_migration(store, tmp_path, monkeypatch):
    await put(store, 1)
    await store.db.close()
    assert list(store.home.root.glob("foundry-format-*")) == []
    earlier, script = migrations.LATEST, tmp_path / f"{migrations.LATEST + 1:04}_next.sql"
    script.write_text("DELETE FROM marks")
    monkeypatch.setattr(migrations, "_SCRIPTS", [*migrations._SCRIPTS, script])
    monkeypatch.setattr(migrations, "LATEST", earlier + 1)

    assert await store.db.read(lambda tx: marks.get(tx, "x")) is None

    [path] = store.home.root.glob("foundry-format-*")
    assert (path.name, path.stat().st_mode & 0o777) == (f"foundry-format-{earlier}.db", 0o600)
    with closing(sqlite3.connect(path)) as backup:
        backup.row_factory = sqlite3.Row
        assert (migrations.version_of(backup), marks.get(backup, "x")) == (earlier, 1)


async def test_the_schema_is_not_moved_under_a_running_engine(store, monkeypatch):
    monkeypatch.setattr(database, "_MIGRATION_WAIT_SECONDS", 0)
    with locks.try_lock(store.home.engine_lock), pytest.raises(SchemaError, match="older Foundry"):
        await put(store, 1)
    await put(store, 1)


async def test_a_file_that_is_no_database_is_named_and_left_alone(store):
    store.home.create()
    store.home.database.write_text("not a database, but somebody's file" * 10)
    with pytest.raises(StoreError, match=r"foundry\.db"):
        await put(store, 1)
    assert store.home.database.read_text().startswith("not a database")


async def test_a_write_whose_caller_is_cancelled_still_commits_before_the_close(store):
    await put(store, 1)
    release = threading.Event()
    writes = [store.db.transaction(lambda _: release.wait(60)), put(store, 2)]
    callers = [asyncio.create_task(write) for write in writes]
    await asyncio.sleep(0)  # One turn of the loop, in which both are queued.
    for caller in callers:
        caller.cancel()
    await asyncio.wait(callers)
    release.set()

    await store.db.close()

    assert await store.db.read(lambda tx: marks.get(tx, "x")) == 2


def test_a_connection_left_open_does_not_keep_the_interpreter_alive(home):
    script = (
        "import asyncio; from stores.database import Database; from stores.home import Home;"
        "db = Database(Home.from_environment()); asyncio.run(db.transaction(lambda _: None))"
    )
    subprocess.run([sys.executable, "-c", script], check=True, timeout=30)
    assert home.database.exists()
