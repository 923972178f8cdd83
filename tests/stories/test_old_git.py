"""A git that ignores the block on agents' pushes never gets an agent."""

import os
import shutil

import pytest


@pytest.fixture
def git_version(world):
    def claim(version):
        shim = world.root / version / "git"
        shim.parent.mkdir()
        shim.write_text(
            f'#!/bin/sh\ncase "$1" in *version) echo "git version {version}";;\n'
            f'*) exec {shutil.which("git")} "$@";; esac\n'
        )
        shim.chmod(0o755)
        return {"PATH": f"{shim.parent}:{os.environ['PATH']}"}

    return claim


def test_doctor_and_task_refuse_it(world, repo, git_version):
    old = git_version("2.30.2")
    assert "2.31 or later" in world.foundry("doctor", code=1, env=old).out
    assert "2.31 or later" in world.foundry("task", "app", "Add", code=1, env=old).err
    world.foundry("doctor", env=git_version("2.31.0"))


def test_an_engine_that_finds_it_pays_no_agent(world, repo, git_version):
    item_id = world.submit("--offline")
    world.foundry("headless", "--until-idle", env=git_version("2.30.2"))
    assert "2.31 or later" in world.item(item_id)["reason"]
    assert world.calls() == []
