"""The release is killed at each step of a task and of an iteration.

Killed after a step's commit, it leaves the next step for today's code to begin from the stored
event. Killed before, it leaves a full journal, from which today's code must repeat nothing.
"""

import pytest

from tests.upgrade.iterating import check_iteration, submit_iteration

pytestmark = pytest.mark.upgrade

# Each list ends before its last step, after which nothing is in flight.
_OPENING = ["Scheduler", "Choose Base", "Check Charter", "Resolve Gates", "Run Preflight Gates"]
_FIRST_TRY = ["Prepare Worktree", "Execute Plan", "Run Verify Gates"]
TASK = [
    *_OPENING,
    "Direct Prompt",
    *_FIRST_TRY,
    *("Review Task", "Finalize Task"),
]
ITERATION = [
    *_OPENING,
    *("Assess Project", "Triage Assessment", "Create Plan"),
    *_FIRST_TRY,
    *("Route Gate Result", "Retry Execution", "Run Verify Gates", "Route Gate Result"),
    *("Commit and Push", "Conclude Change", "Install Locally", "Audit Release Tag"),
    *("Audit Main Branch", "Summarize Result"),
]


def each_step(blocks, with_effects, skipping=()):
    """The steps up to the fatal one, and on which side of its commit the release dies."""
    return [
        pytest.param(blocks[:number], side, id=f"{number}-{block}-{side}")
        for number, block in enumerate(blocks, start=1)
        for side in ("before", "after")
        if (block in with_effects if side == "before" else block not in skipping)
    ]


def kill_release(upgrade, steps, side):
    *earlier, fatal = steps
    for _ in range(earlier.count(fatal)):  # Each run of a block has the same points.
        upgrade.release_dies_at(f"{fatal}/commit: after #1")
    passed = upgrade.release_dies_at(f"{fatal}/commit: {side} #1")
    scoped = [point.split("/") for point in passed]
    begun = [block for block, *rest in scoped if rest == ["commit: before #1"]]
    assert begun == [block for block in steps if block != "Scheduler"]


@pytest.mark.parametrize(
    ("steps", "side"), each_step(TASK, {*_FIRST_TRY, "Review Task", "Finalize Task"})
)
def test_a_task(upgrade, world, steps, side):
    item = upgrade.release("task", "app", "Add a file")["id"]
    kill_release(upgrade, steps, side)

    upgrade.finish()

    upgrade.check_landed(item)
    upgrade.check(agents=["execution", "review"], gate_runs=1)
    assert world.completion(item)["landed"]


@pytest.mark.parametrize(
    ("steps", "side"),
    each_step(
        ITERATION,
        {"Run Preflight Gates", "Assess Project", "Triage Assessment", "Create Plan"}
        | {"Retry Execution", "Commit and Push", "Conclude Change", "Summarize Result"},
        skipping={*_OPENING[:-1], "Prepare Worktree"},  # What comes next is as in a task.
    ),
)
def test_an_iteration(upgrade, steps, side):
    item = submit_iteration(upgrade)
    kill_release(upgrade, steps, side)

    upgrade.finish()

    check_iteration(upgrade, item)
