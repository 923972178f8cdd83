"""Runs that go side by side: their temp folders, ports, turns at the gates, and git."""

import asyncio
import json
import sys
from pathlib import Path

import pytest

from engine.gateways.git import Repository, Worktree
from engine.gateways.git.watch import Watch
from tests.support.waiting import until
from tests.support.world import WRITES_A_FILE

BINDS_A_SOCKET = (
    f"{sys.executable} -c 'import os, socket;"
    ' socket.socket(socket.AF_UNIX).bind(os.environ["TMPDIR"] + "/" + "s" * 45)\''
)


def gate(command, **more):
    return {"name": "check", "command": command, "required": True, **more}


def activity(world, item_id):
    return world.foundry("queue", "show", item_id).out


def test_each_run_has_its_own_temp_folder_and_ports_across_a_restart(world):
    barriers = {name: world.barrier(name) for name in ("app", "lib")}
    for name, barrier in barriers.items():
        note = f'echo "$TMPDIR $FOUNDRY_PORT_BASE" >> {world.root}/{name}.seen'
        repo = world.project(name, gates=[gate(f"{note}; {BINDS_A_SOCKET}")], setup_command=note)
        repo.hook("pre-commit", note)
        world.agent(f"{note}; {barrier}; {WRITES_A_FILE}", project=name)
    engine = world.engine()
    ids = [world.submit(project=name) for name in barriers]
    for barrier in barriers.values():
        barrier.wait()
    engine.kill()
    engine.wait()
    for barrier in barriers.values():
        barrier.open()
    world.foundry("headless", "--until-idle")

    assert [world.item(each)["state"] for each in ids] == ["landed", "landed"]
    seen = [(world.root / f"{name}.seen").read_text().splitlines() for name in barriers]
    assert [(len(lines), len(set(lines))) for lines in seen] == [(4, 1), (4, 1)]
    temps, ports = zip(*(lines[0].split() for lines in seen), strict=True)
    assert sorted(ports) == ["20000", "20100"]
    assert len(set(temps)) == 2
    assert not any(Path(temp).exists() for temp in temps)


@pytest.fixture
def two_at_the_gates(world):
    """`app` is in its gate, and `lib` has been asked to follow."""

    def arrange(pacing, **keys):
        world.home.pacing.write_text(json.dumps(pacing))
        barrier = world.barrier()
        world.project("app", gates=[gate(str(barrier), **keys)])
        world.project("lib", gates=[gate(f"touch {world.root}/lib-gated", **keys)])
        engine, first = world.engine(), world.submit()
        barrier.wait()
        return engine, barrier, first

    return arrange


def test_a_gate_keeps_its_turn_across_a_restart_and_the_next_says_that_it_waits(
    world, two_at_the_gates
):
    engine, barrier, first = two_at_the_gates({"max_gates": 1})
    engine.kill()
    engine.wait()
    world.engine()
    second = world.submit(project="lib")
    until(lambda: "check, waiting for a turn" in activity(world, second), "the wait to show")

    assert not (world.root / "lib-gated").exists()
    assert world.foundry("pacing", "show", "--json").json["max_gates"] == 1
    barrier.open()
    assert [world.finished(each)["state"] for each in (first, second)] == ["landed", "landed"]


def test_an_item_that_waits_for_its_turn_can_be_stopped(world, two_at_the_gates):
    two_at_the_gates({"max_gates": 1})
    second = world.submit(project="lib")
    until(lambda: "waiting for a turn" in activity(world, second), "the wait to show")

    world.foundry("queue", "stop", second)

    assert world.finished(second)["state"] == "cancelled"
    assert not (world.root / "lib-gated").exists()


def test_exclusive_gates_of_one_repository_never_overlap_even_across_a_restart(world):
    barrier, database = world.barrier(), world.root / "database"
    command = f"mkdir {database} || exit; {barrier}; rmdir {database}"
    world.project("app", gates=[gate(command, exclusive=True)], parallel=2)
    engine, first = world.engine(), world.submit()
    barrier.wait()
    engine.kill()
    engine.wait()
    world.engine()
    second = world.submit()
    until(lambda: "waiting for another exclusive gate" in activity(world, second), "the wait")

    barrier.open()

    assert [world.finished(each)["state"] for each in (first, second)] == ["landed", "landed"]


def test_a_planted_hook_holds_every_item_that_was_at_work_and_names_the_others(world):
    repo, barrier = world.project("app", parallel=2), world.barrier()
    world.agent(f"{barrier}; {WRITES_A_FILE}")
    one, two = world.submit(), world.submit()
    until(lambda: len(world.calls()) == 2, "both agents")
    repo.hook("pre-commit", f"touch {world.root}/ran")
    barrier.open()

    for ours, other in ((one, two), (two, one)):
        assert f"altered while it and {other[:11]} ran" in world.finished(ours)["reason"]
    assert not (world.root / "ran").exists()


def test_an_exclusive_gate_does_not_hold_up_another_repository(world, two_at_the_gates):
    two_at_the_gates({}, exclusive=True)
    assert world.task(project="lib")["state"] == "landed"


async def test_a_slow_commit_hook_holds_up_no_other_worktree(world, repo):
    barrier = world.barrier()
    repo.hook("pre-commit", f"case $PWD in *slow) {barrier};; esac")
    repository = await Repository.open(world.home, repo.path)
    slow, quick = (Worktree(repository, world.root / name) for name in ("slow", "quick"))
    await slow.create(repo.tip(), "slow")
    committing = asyncio.create_task(slow.commit_staged("Slow", 600))
    await asyncio.to_thread(barrier.wait)

    await quick.git.settled()
    await quick.create(repo.tip(), "quick")
    await quick.commit_staged("Quick", 600)
    await quick.remove()

    assert repo.subjects("quick") == ["Quick", "Start"]
    barrier.open()
    await committing
    assert repo.subjects("slow") == ["Slow", "Start"]


async def test_many_worktrees_come_and_go_at_once(world, repo):
    repository = await Repository.open(world.home, repo.path)

    async def live(name):
        worktree = Worktree(repository, world.root / "many" / name)
        await worktree.create(repo.tip(), name)
        await repository.git.write("fetch", "origin")
        await worktree.commit_staged(name, 600)
        assert worktree.path in await repository.checkouts()
        await worktree.remove()
        await repository.delete_branch(name, repo.tip(name))

    await asyncio.gather(*(live(f"item-{number}") for number in range(8)))

    assert (repo.worktrees(), repo.branches()) == ([], ["main"])
    assert not list((world.root / "many").iterdir())


@pytest.fixture
async def watch(world, repo):
    repository = await Repository.open(world.home, repo.path)

    async def begun(item_id):
        made = Watch(repository, world.root / item_id)
        await made.begin(item_id)
        return made

    return begun


async def test_an_alarm_names_everyone_who_was_at_work_and_nobody_who_came_later(repo, watch):
    (await watch("done")).end()
    await watch("one")
    await watch("two")
    repo.hook("pre-commit", "planted")

    alarm = await (await watch("later")).check()

    assert alarm.suspects == ("one", "two")


async def test_a_hook_that_another_runs_setup_installs_again_is_no_alarm(repo, watch):
    repo.hook("pre-commit", f"exec /home/wi_{'a' * 24}/.venv/bin/python -m lint")
    watching = await watch("one")

    repo.hook("pre-commit", f"exec /home/wi_{'b' * 24}/.venv/bin/python -m lint")
    assert await watching.check() is None

    repo.hook("pre-commit", f"exec /home/wi_{'b' * 24}/.venv/bin/python -m planted")
    assert await watching.check()
