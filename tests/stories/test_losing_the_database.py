"""Losing the database, and getting it back with nothing done or paid for twice."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from stores.home import Home
from tests.foundry_tui.support_terminal import Terminal
from tests.support.buckets import WRITES_ITS_FILE, script_units, statuses, write_units
from tests.support.campaigns import DONE, advance, costs, definition, in_turn, proved
from tests.support.recovery import contents, lose, lose_with_its_copies
from tests.support.waiting import until
from tests.support.world import WRITES_A_FILE

WHAT_IS_LEFT = ("the redo log", "the exported events", "only the repository")


@pytest.fixture
def file(world):
    return world.root / "home.tar.gz"


@pytest.fixture
def restore_with(world, file, monkeypatch):
    def restore(left):
        world.quiet()
        if left == "only the repository":
            shutil.rmtree(world.home.root)
            world.home = Home(world.root / "elsewhere")
            monkeypatch.setenv("FOUNDRY_HOME", str(world.home.root))
        else:
            (lose if left == "the redo log" else lose_with_its_copies)(world.home)
        return world.foundry("restore", file).out

    return restore


def run(world):
    world.foundry("headless", "--until-idle")


def spent(world):
    return world.query("SELECT total(usd) FROM agent_sessions")[0]


def exported(home):
    lines = (
        line for path in sorted(home.events.iterdir()) for line in path.read_text().split("\n")
    )
    return [json.loads(line)["id"] for line in lines if line]


def test_emptying_it_does_not_reset_the_days_spend(world, repo):
    world.home.pacing.write_text(json.dumps({"max_usd_per_day": 5}))
    world.agent(WRITES_A_FILE, f"""{costs(6)}; echo '{{"verdict": "complete"}}'""")
    world.task()
    world.quiet()
    os.truncate(world.home.database, 0)

    for command in ("doctor", "registry list", "task app More"):
        said = world.foundry(*command.split(), code=1)
        assert "foundry.db is empty" in said.out + said.err, command
        assert "`foundry restore`" in said.out + said.err, command
    assert "Nothing is lost" in world.foundry("restore").out

    waiting = world.item(world.submit("--offline"))
    assert (spent(world), waiting["reason"][:23]) == (6, "daily spend cap reached")


@pytest.mark.parametrize("cause", ["missing", "empty"])
def test_losing_it_mid_run_stops_the_engine_and_the_agent_is_adopted(world, repo, cause):
    barrier, engine = world.barrier(), world.engine()
    world.agent(f"{barrier}; {WRITES_A_FILE}")
    item = world.submit()
    barrier.wait()
    world.home.database.unlink() if cause == "missing" else os.truncate(world.home.database, 0)

    assert engine.wait(60) == 1
    for said in (engine.log.read_text(), world.foundry("queue", code=1).err):
        assert f"foundry.db is {cause}, and this home had one" in said
        assert not re.search("Rust|older Foundry", said)
    world.foundry("restore")
    barrier.open()
    run(world)
    assert (world.item(item)["state"], world.calls()) == ("landed", ["execution", "review"])


@pytest.mark.parametrize("left", WHAT_IS_LEFT)
def test_a_copy_older_than_a_landing(world, repo, file, restore_with, left):
    world.agent(f"{costs(1)}; {WRITES_A_FILE}")
    landed = world.submit("--offline", objective="Land")
    kept = world.submit("--offline", "--no-land", objective="Keep")
    cancelled = world.submit("--offline", "--not-before", "1h", objective="Never")
    world.foundry("backup", file)
    world.foundry("queue", "cancel", cancelled, "--offline")
    later = world.task(objective="Later")["id"]
    world.quiet()
    before, calls = contents(world.home.database), world.calls()

    restore_with(left)

    if left == "the redo log":
        assert contents(world.home.database) == before
    assert (world.item(landed)["state"], world.item(kept)["state"]) == ("landed", "preserved")
    assert repo.subjects(world.item(landed)["landed_commit"])[0] == "Land"
    if left != "only the repository":
        assert (world.item(later)["state"], world.item(cancelled)["state"]) == (
            "landed",
            "cancelled",
        )
        assert spent(world) == 3
    else:
        world.foundry("queue", "cancel", cancelled, "--offline")
    world.foundry("queue", "land", kept)
    world.quiet()
    assert (world.calls(), sorted(repo.subjects()[:-1])) == (calls, ["Keep", "Land", "Later"])
    assert exported(world.home) == world.query("SELECT id FROM events ORDER BY seq")


def test_a_backup_taken_under_load_restores_whole(world, repo, file, restore_with):
    world.register("app", parallel=3)
    world.agent(f"echo thinking; {WRITES_A_FILE}")
    submitted = [world.submit("--offline", objective=f"Task {n}") for n in range(4)]
    engine, taken = world.spawn("headless", "--until-idle"), []
    until(lambda: "review" in world.calls())
    while len(taken) < 2 and engine.poll() is None:
        taken.append(world.foundry("backup", file.with_name(f"{len(taken)}.gz"), "--json").json)
    assert engine.wait() == 0
    final, calls = contents(world.home.database), world.calls()

    for each in taken:  # Only a consistent copy is led to the very same end by the log.
        lose(world.home)
        shutil.rmtree(world.home.copies)
        world.foundry("restore", each["file"])
        assert contents(world.home.database) == final
    shutil.copy(taken[0]["file"], file)
    restore_with("only the repository")
    run(world)
    assert [world.item(id_)["state"] for id_ in submitted] == ["landed"] * 4
    assert (world.calls(), len(repo.subjects())) == (calls, 5)
    transcripts = world.query("SELECT json_extract(body, '$.transcript') FROM agent_sessions")
    assert {Path(it).parent for it in transcripts} == {world.home.agent_sessions}
    assert "thinking" in world.foundry("queue", "log", submitted[0]).out


def test_without_the_log_an_agent_is_stopped_with_its_work_and_its_spend(world, repo, file):
    barrier = world.barrier()
    world.foundry("backup", file)
    world.agent(f"{costs(2)}; echo half > half.txt; {barrier}")
    engine, item = world.engine(), world.submit()
    barrier.wait()
    engine.terminate()
    engine.wait()
    lose_with_its_copies(world.home)

    world.foundry("restore", file)

    world.quiet()
    assert (world.item(item)["state"], spent(world)) == ("preserved", 2)
    assert "+half" in world.foundry("queue", "diff", item).out
    world.agent(WRITES_A_FILE)
    world.foundry("queue", "resume", item)
    assert "half.txt" in repo.files()


@pytest.mark.parametrize("left", WHAT_IS_LEFT[1:])
def test_a_campaign_and_a_bucket_in_flight_at_the_copy(world, repo, file, restore_with, left):
    cycle, unit = world.barrier("cycle"), world.barrier("unit")
    world.project("docs")
    script_units(world, {1: f"{unit}; {WRITES_ITS_FILE}"})
    plans = in_turn(advance("One"), advance("Two"), DONE)
    world.agent(f"{cycle}; {proved()}", project="docs", formation=plans)
    (mission := world.root / "mission.json").write_text(json.dumps(definition(project="docs")))
    units = write_units(world.root / "units", 2)
    world.foundry("campaign", "add", mission)
    world.foundry("campaign", "advance", "adopt", "--no-wait")
    world.foundry("bucket", "run", "app", "--units", units, "--no-wait")
    for barrier in (cycle, unit):
        barrier.wait()
    world.foundry("backup", file)
    for barrier in (cycle, unit):
        barrier.open()
    world.quiet()
    calls = world.calls()

    restore_with(left)
    run(world)

    assert (world.calls(), statuses(units)) == (calls, ["merged", "merged"])
    assert set(world.query("SELECT state FROM items")) == {"landed"}
    assert not world.query("SELECT id FROM chains WHERE finished_at IS NULL")
    campaign = world.foundry("campaign", "show", "adopt", "--json").json
    expected = ("completed", 2) if left == "the exported events" else ("paused", 1)
    assert (campaign["status"], campaign["cycles_landed"]) == expected
    assert "UNIT-01" in world.foundry("bucket", "status", "app", "--units", units).out


@pytest.mark.parametrize("left", WHAT_IS_LEFT[1:])
def test_a_pull_request_is_not_opened_again(world, repo, github, file, restore_with, left):
    world.register("app", landing="pr", push=True)
    item = world.submit("--offline")
    world.foundry("backup", file)
    engine = world.engine()
    until(lambda: world.item(item).get("parked"))
    engine.terminate()
    engine.wait()
    if left == "only the repository":
        github.merge()

    restore_with(left)
    run(world)

    found = world.item(item)
    assert world.calls() == ["execution", "review"]
    if left == "only the repository":
        assert (found["state"], found["landed_commit"]) == ("landed", repo.origin.tip())
    else:
        assert (found["state"], found["pull_request"]["number"]) == ("preserved", 1)


def test_the_control_centre_backs_up_offers_to_restore_and_fills_a_new_home(world, repo, file):
    world.submit("--offline", "--not-before", "1h", objective="Tidy the shed")
    with Terminal(size=(80, 24)) as terminal:
        terminal.sees("Tidy the shed")
        terminal.type(f"B\x15{file}\r")
        terminal.sees("Backed up")
        lose(world.home)
        terminal.sees("Restore the database", "missing")
        terminal.type("\r")
        terminal.sees("Restored 1 item", "Nothing is lost")
        terminal.type("\r")
        terminal.sees("Tidy the shed", "engine here")
    with Terminal(env={"FOUNDRY_HOME": str(world.root / "new")}) as terminal:
        terminal.sees("engine here")
        terminal.type("R")
        terminal.sees("This home is empty")
        terminal.type(f"{file}\r")
        terminal.sees("Restored 1 item")
        terminal.type("\r")
        terminal.sees("Tidy the shed")
