"""An engine on the test's own event loop."""

import asyncio
from contextlib import asynccontextmanager

from engine.control.work import queue
from engine.formations.catalog import FORMATIONS
from engine.hosting.host import Host
from stores.hosting.engine_info import Role
from tests.support.waiting import eventually


async def run_until_idle(store, formations=FORMATIONS):
    await Host(store, Role.UNTIL_IDLE, formations=formations).run()


@asynccontextmanager
async def engine_running(store, formations=FORMATIONS):
    host = Host(store, Role.LASTING, formations=formations)
    task = asyncio.create_task(host.run())
    try:
        yield
    finally:
        host.stop()
        await task


async def fresh(store, item):
    return (await queue.detail(store, item.id)).item


async def finished(store, item):
    async def done():
        now = await fresh(store, item)
        return now if now.execution_completed else None

    return await eventually(done, f"{item.id} to finish")
