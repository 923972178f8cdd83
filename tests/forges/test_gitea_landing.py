"""The real Gitea as a remote."""

import pytest

pytestmark = pytest.mark.forges


def test_a_task_is_pushed_on_top_of_what_a_colleague_pushed(world, hosted):
    world.register("app", push=True)
    theirs = hosted.push("main", {"theirs.txt": "theirs\n"})

    item = world.task()

    clone = hosted.clone()
    assert [clone.tip(), clone.tip("main^")] == [item["landed_commit"], theirs]
