import pytest

from engine.control.activity import emit
from engine.control.work.tasks import NewTask, submit_task
from stores.events import Throttle
from stores.work import items
from tests.support.engine import fresh, run_until_idle


@pytest.fixture
def finish(store):
    """Run the engine until it is idle, and return the one given item as it then stands."""

    async def run(items):
        await run_until_idle(store)
        [item] = items if isinstance(items, list) else [items]
        return await fresh(store, item)

    return run


@pytest.fixture
def task(store, finish):
    async def run(objective="Add a file", project="app", **options):
        return await finish(await submit_task(store, NewTask(project, objective, **options)))

    return run


@pytest.fixture
def routine(store):
    """Run a report on the whole home, and return its item."""

    async def run(event_type, throttle=Throttle.FULL):
        root = await emit.emit(store, event_type, "system", {}, throttle)
        await run_until_idle(store)
        return await store.db.read(lambda tx: items.with_root(tx, root.id))

    return run
