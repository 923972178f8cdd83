"""A full disk, a crowd of commands, and an engine that is just leaving."""

import json
import resource
from collections import Counter

import psutil
import pytest

from engine.control.host.engines import Launcher
from engine.control.work.tasks import NewTask, submit_task
from engine.hosting import engine as engine_module
from stores.disk.locks import is_held
from tests.support.engine import fresh, run_until_idle
from tests.support.terminal import Terminal
from tests.support.waiting import until

NO_ROOM = {"FOUNDRY_MIN_FREE_DISK_GB": "1e9", "FOUNDRY_MIN_FREE_DISK_PERCENT": "101"}


def test_a_low_disk_holds_new_work_with_the_reason(world, repo):
    item_id = world.submit(env=NO_ROOM)
    world.foundry("headless", "--until-idle", env=NO_ROOM)
    item = world.item(item_id)
    assert item["state"] == "queued"
    assert item["reason"].startswith("insufficient disk: ")
    assert "insufficient disk" in world.foundry("doctor", code=1, env=NO_ROOM).out
    assert not world.home.worktrees.exists()

    world.foundry("headless", "--until-idle")
    assert world.item(item_id)["state"] == "landed"


@pytest.mark.skipif(not hasattr(psutil.Process, "rlimit"), reason="needs Linux's prlimit")
def test_an_engine_that_cannot_write_waits_and_corrupts_nothing(world, repo):
    barrier = world.barrier()
    world.agent(f"{barrier}; touch new")
    engine = world.engine()
    item_id = world.submit()
    barrier.wait()
    # No file may grow past 8 kB, which the database has, and the engine's own log has not.
    limits = psutil.Process(engine.pid).rlimit
    limits(resource.RLIMIT_FSIZE, (8192, resource.RLIM_INFINITY))
    barrier.open()
    until(lambda: "Trying again until it works" in engine.log.read_text())
    assert world.item(item_id)["state"] == "running"

    limits(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))

    assert world.finished(item_id)["landed_commit"] == repo.tip()
    assert world.calls() == ["execution", "review"]
    assert world.query("PRAGMA integrity_check") == ["ok"]
    engine.terminate()
    engine.wait()
    [log] = world.home.events.glob("*.jsonl")
    exported = [json.loads(line)["id"] for line in log.read_text().splitlines()]
    assert exported == world.query("SELECT id FROM events ORDER BY seq")


def test_eight_chatty_agents_a_screen_and_twenty_commands_at_once(world):
    names, stop = [f"app{n}" for n in range(8)], world.root / "stop"
    repos = [world.project(name) for name in names]
    world.home.pacing.write_text('{"max_running": 8}')
    world.agent(f"until [ -e {stop} ]; do seq 200; sleep 0.1; done; touch new")
    with Terminal(world) as screen:
        until(lambda: is_held(world.home.engine_lock))
        running = [world.submit(project=name) for name in names]
        spare = [world.submit(project=name) for name in names[:4]]
        until(lambda: len(world.calls()) == 8)

        commands = [("queue", "cancel", item_id) for item_id in spare for _ in range(2)]
        commands += [
            ("task", name, "Later", "--no-wait", "--not-before", "1d") for name in names[:6]
        ]
        commands += [("queue",), ("pacing", "show"), ("status",), ("history",)]
        commands += [("queue", "log", running[0]), ("queue", "diff", running[1])]
        crowd = [world.spawn(*command) for command in commands]
        codes = [process.wait() for process in crowd]
        stop.touch()

        assert [sorted(codes[n : n + 2]) for n in range(0, 8, 2)] == [[0, 1]] * 4
        assert codes[8:] == [0] * 12
        assert not any("locked" in process.log.read_text() for process in crowd)
        assert [world.finished(id_)["landed_commit"] for id_ in running] == [r.tip() for r in repos]
        assert screen.is_alive()
    states = Counter(world.query("SELECT state FROM items"))
    assert states == {"landed": 8, "cancelled": 4, "queued": 6}
    assert len(world.events("work_item_cancelled")) == 4


async def test_a_submit_in_the_instant_that_an_idle_engine_leaves_still_runs(
    world, repo, store, monkeypatch
):
    """The worst moment: the engine has decided to go, and the command still finds it there."""
    really_has_work, submitted = engine_module.has_work, []

    async def submit_just_after_the_look(store):
        answer = await really_has_work(store)
        if not submitted:
            submitted.append(await submit_task(store, NewTask("app", "Add a file")))
            assert not answer
            assert not await Launcher(store).ensure()
        return answer

    monkeypatch.setattr(engine_module, "has_work", submit_just_after_the_look)
    await run_until_idle(store)
    assert (await fresh(store, submitted[0])).state == "landed"


def test_commands_that_race_departing_engines_all_get_their_work_done(world):
    for _ in range(3):
        crowd = [world.spawn("emit", "greet_requested", "--project", "hello") for _ in range(4)]
        assert [process.wait() for process in crowd] == [0] * 4
    world.quiet()
    assert len(world.events("greeting_delivered")) == 12
