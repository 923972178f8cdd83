import pytest

from tests.forges.story import Story

pytestmark = pytest.mark.forges


def test_a_pull_request_is_followed_to_its_merge_whenever_the_engine_dies(world, hosted):
    story = Story(world, hosted)
    world.foundry("--offline", "task", "app", "Add a greeting", "--no-wait")

    story.tell()
