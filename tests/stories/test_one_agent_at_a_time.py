"""A worktree with a live agent gets no second one, whatever key the first runs under."""

import pytest

from stores.disk.locks import is_held
from tests.support.waiting import until

OTHER_KEYS = """
from dataclasses import replace
from engine.change.stages import execute, review
execute.EXECUTION = replace(execute.EXECUTION, name="execution2")
review.REVIEW = replace(review.REVIEW, name="review2")
from foundry_tui.cli import main
main()
"""


@pytest.fixture
def at_work(world, repo):
    """Leaves an agent running with no engine, and the next engine naming its keys differently."""

    def start(stage):
        barrier = world.barrier()
        world.agent("echo begun > work.txt", execution2="touch second", review2="true")
        world.agent(**{stage: f"[ -e work.txt ] || echo begun > work.txt; {barrier}"})
        engine = world.engine()
        item_id = world.submit()
        barrier.wait()
        engine.kill()
        engine.wait()
        world.command = [world.command[0].with_name("python"), "-P", "-c", OTHER_KEYS]
        return item_id

    return start


@pytest.mark.parametrize("calls", [["execution"], ["execution", "review"]], ids=lambda it: it[-1])
def test_the_second_is_refused_and_the_work_of_the_first_is_kept(world, repo, at_work, calls):
    item_id = at_work(calls[-1])
    world.foundry("headless", "--until-idle")
    item = world.item(item_id)
    assert world.calls() == calls
    assert "was still running in" in item["reason"]
    assert repo.show("work.txt", item["preservation_ref"]) == "begun"
    assert world.processes() == []


def test_an_agent_that_outlived_its_wrapper_is_ended_first(world, at_work):
    at_work("execution")
    [wrapper] = [it for it in world.processes() if "wrapper.py" in " ".join(it.cmdline())]
    [agent] = wrapper.children()
    wrapper.kill()
    until(lambda: not any(map(is_held, world.home.steps.glob("*/*/*/lock"))))
    state = world.root / "state"
    world.agent(execution2=f"ps -o stat= -p {agent.pid} > {state}; true")
    world.foundry("headless", "--until-idle")
    assert state.read_text().strip()[:1] in ("", "Z")
