import pytest

from engine.control.work import follow_ups, queue, workflows
from engine.control.work.workflows import Revision
from stores.work.workflow_runs import WorkflowBudget
from tests.support.workflows import Tally


@pytest.fixture
def run(store, repo, finish):
    async def start(name="flow", **given):
        return await finish(await workflows.start(store, name, "app", given, WorkflowBudget()))

    return start


@pytest.fixture
def resume(store, finish):
    async def go_on(item, force=False, given=None, **caps):
        revision = Revision(WorkflowBudget(**caps), given or {}, force)
        return await finish(await follow_ups.resume(store, [item.id], revision=revision))

    return go_on


@pytest.fixture
def outputs(store):
    async def of(item):
        return (await queue.detail(store, item.id)).to_output()["workflow"]["outputs"]

    return of


@pytest.fixture
def tally(world):
    return Tally(world)
