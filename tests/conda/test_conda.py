"""Foundry installed in conda-forge's Python, which is built against an old C library.

Such a build lacks parts of `os` that the Python of a Linux distribution has.
"""

from pathlib import Path

import pytest

pytestmark = pytest.mark.conda

ENVIRONMENT = Path(__file__).parents[2] / ".conda"


@pytest.fixture(autouse=True)
def in_conda(world):
    assert list(ENVIRONMENT.glob("conda-meta/python-3.12.*")), "Run `make test-conda`."
    world.command = [ENVIRONMENT / "bin/python", ENVIRONMENT / "bin/foundry"]


def test_doctor_is_content_and_a_task_lands(world, repo):
    assert world.foundry("doctor", "--json").json["ok"]

    item = world.task()

    assert (item["state"], item["landed_commit"]) == ("landed", repo.tip())
    assert repo.show(f"{item['id']}.txt") == item["id"]
    assert world.calls() == ["execution", "review"]
    assert [(it["name"], it["passed"]) for it in item["gate_results"]] == [("check", True)]
