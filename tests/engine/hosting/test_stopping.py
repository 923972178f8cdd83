import asyncio
import sqlite3

from engine.core import between_steps
from engine.hosting.host import Host
from stores.hosting.engine_info import Role
from tests.support.waiting import eventually


async def test_an_engine_that_cannot_write_still_stops_when_told(store, monkeypatch, caplog):
    def full(_tx):
        raise sqlite3.OperationalError("database or disk is full")

    monkeypatch.setattr(between_steps, "agenda", full)
    host = Host(store, Role.LASTING, formations=[])
    running = asyncio.create_task(host.run())
    await eventually(lambda: "Trying again until it works" in caplog.text)

    host.stop()

    await eventually(running.done, "the engine to stop")
    running.result()
