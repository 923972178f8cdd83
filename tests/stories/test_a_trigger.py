"""A trigger, as its owner meets it: from the shell, through kills, and by keys."""

import signal
from datetime import datetime

import pytest

from engine.control.activity.emit import emit
from engine.control.upkeep import triggers
from foundry_tui.embedded_engine import EngineMode
from tests.foundry_tui.support_seat import seated
from tests.support.workflows import Tally, declare, tool


@pytest.mark.crashes
def test_it_fires_once_across_kills(world, repo):
    tally = Tally(world)
    declare(world.home, {"note": tally.tool("note")}, on="deployed")
    assert "deployed" in world.foundry("trigger", "enable", "flow", "--project", "app").out
    assert "reacts" not in world.foundry("--offline", "emit", "deployed", "--project", "app").err
    log, fatal = world.root / "points", world.root / "fatal"
    env = {"FOUNDRY_CRASH_LOG": str(log), "FOUNDRY_CRASH_AT": str(fatal)}

    for point, runs in [("Trigger/queued #1", 0), ("Scheduler/commit: after #1", 1)]:
        fatal.write_text(point)
        world.foundry("headless", "--until-idle", env=env, code=-signal.SIGKILL)
        assert len(world.query("SELECT id FROM items")) == runs
    world.foundry("headless", "--until-idle")

    [listed] = world.foundry("trigger", "list", "--json").json
    assert (tally.ran, [it["outcome"] for it in listed["recent"]]) == (["note"], ["succeeded"])


@pytest.mark.crashes
def test_a_tick_and_a_forges_news_each_fire_once_across_kills(world, repo, gitlab, clock):
    def killed_at(point):
        (fatal := world.root / "fatal").write_text(point)
        env = {"FOUNDRY_CRASH_LOG": str(world.root / "points"), "FOUNDRY_CRASH_AT": str(fatal)}
        world.foundry("headless", env=env, code=-signal.SIGKILL)

    tally = Tally(world)
    clock.set("2020-06-01T12:00:00+00:00")
    on = [{"schedule": "@yearly", "overlap": "queue"}, {"forge": "pull_request_opened"}]
    declare(world.home, {"note": tally.tool("note")}, on=on)
    world.foundry("trigger", "enable", "flow", "--project", "app")
    clock.set(datetime(2021, 1, 1).astimezone().isoformat())
    killed_at("Trigger/queued #1")
    killed_at("Scheduler/commit: after #1")
    gitlab.site.push("topic", {"file": "text"})
    gitlab.site.propose("topic", "A change")
    killed_at("ForgeNews/told #1")
    world.foundry("headless", "--until-idle")

    requests = [it["payload"]["triggered"] for it in world.events("workflow_requested")]
    [opened] = world.events("forge_pull_request_opened")
    assert [it.get("event_id") for it in requests] == [None, opened["id"]]
    assert tally.ran == ["note", "note"]


async def test_it_is_switched_in_schedule(store, world, repo):
    heading = {"on": {"event": "deployed", "where": {"to": "[b]live"}}, "vars": {"who": None}}
    declare(world.home, {"note": tool("true")}, **heading)
    async with seated(store, EngineMode.HOST) as seat:
        await seat.press("5")
        await seat.sees("Sentinels and triggers 1", "deployed where to=[b]live", "off")
        await seat.press("space")
        await seat.sees("Switch on flow", "may spend money")
        await seat.press("tab", *"Ada", "enter")
        await seat.sees("flow@app", '{"who": "Ada"}')
        await emit(store, "deployed", "app", {"to": "[b]live"})
        await seat.sees("✓ succeeded")
        declare(world.home, {"note": tool("false")}, **heading)
        await seat.press("1", "5")
        await seat.sees("on, file changed", "u takes that up")
        await seat.press("u")
        await seat.sees("Its file has changed since")
        await seat.press("enter")
        await seat.is_told("flow@app is on")
        assert (await triggers.get(store, "flow")).changed == ()
        await seat.press("space")
        await seat.is_told("flow@app is off")
