"""What a task makes its owner wait for."""

import os
import shutil

from engine.change.worktree.trash import LARGE, Trash
from tests.support.waiting import until

MOST_GIT_CALLS = 98
"""It takes 95 with a new engine, or fewer if its two commits are made in the same second."""


def test_a_plain_task_calls_git_no_more_often_than_it_did(world):
    repo, log = world.project("app", push=True), world.root / "git-calls"
    shim = world.root / "bin/git"
    shim.parent.mkdir()
    shim.write_text(f'#!/bin/sh\necho >> "{log}"\nexec "{shutil.which("git")}" "$@"\n')
    shim.chmod(0o755)
    counting = {"PATH": f"{shim.parent}:{os.environ['PATH']}"}
    item_id = world.submit("--offline", env=counting)
    world.foundry("headless", "--until-idle", env=counting)
    assert world.item(item_id)["landed_commit"] == repo.origin.tip()
    assert 0 < log.read_text().count("\n") <= MOST_GIT_CALLS


def test_a_large_tree_is_deleted_apart_and_gc_takes_what_a_reboot_left(world):
    trash, tree, outside = Trash(world.home), world.home.worktrees / "app/large", world.root / "own"
    (tree / "locked").mkdir(parents=True)
    outside.mkdir(mode=0o700)
    (outside / "mine").touch()
    (tree / "locked/link").symlink_to(outside)
    (tree / "locked").chmod(0o500)
    for number in range(LARGE):
        (tree / str(number)).touch()
    trash.discard(tree)
    assert not tree.exists()
    until(lambda: not trash.contents(), "the trash to be emptied")
    assert (outside / "mine").exists()

    (left := world.home.worktrees / ".trash/left").mkdir()
    assert world.foundry("gc", "--dry-run", "--json").json["paths"] == [str(left)]
    assert left.exists()
    world.foundry("gc")
    assert not left.exists()
