import pytest

from engine.control.tasks import NewTask, submit_task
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
