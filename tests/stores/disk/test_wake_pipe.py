import asyncio
import os

from stores import marks
from stores.disk import wake_pipe
from stores.home import Home
from stores.store import open_store
from tests.support.waiting import eventually


async def test_a_commit_wakes_the_engine_however_long_the_homes_path(tmp_path):
    home, woken = Home(tmp_path / ("long" * 50)), []
    home.locks.mkdir(parents=True)
    home.wake_pipe.write_text("what a copy of the home made of it")
    with wake_pipe.heard_by(home, lambda: woken.append(True)):
        async with open_store(home) as store:
            await store.db.transaction(lambda tx: marks.put(tx, "x", 1), urgent=False)
            await asyncio.sleep(0)
            assert not woken
            await store.db.transaction(lambda tx: marks.put(tx, "x", 2))
        await eventually(lambda: woken)
    assert not home.wake_pipe.exists()


async def test_a_commit_waits_for_neither_a_dead_engine_nor_a_full_pipe(store):
    store.home.locks.mkdir(parents=True, exist_ok=True)
    os.mkfifo(store.home.wake_pipe)
    await store.db.transaction(lambda tx: marks.put(tx, "x", 1))

    with open(os.open(store.home.wake_pipe, os.O_RDWR | os.O_NONBLOCK), "r+b", 0) as unread:
        while unread.write(b"!" * 512):
            continue
        await store.db.transaction(lambda tx: marks.put(tx, "x", 2))
    assert await store.db.read(lambda tx: marks.get(tx, "x")) == 2
