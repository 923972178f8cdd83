import json
import signal
from datetime import timedelta

import pytest

from engine.control.upkeep import schedule, sentinels
from engine.core import Emit, Observer, Outcome, Scatter
from engine.core.payloads import Gathered
from engine.formations.catalog import FORMATIONS, build_router
from engine.formations.formation import Formation
from engine.hosting.sentinel_timer import SentinelTimer
from engine.work.admission import Ticket, WorkRoot
from stores.errors import FoundryError, Refused
from stores.events import Payload
from stores.hosting import firings
from stores.settings.sentinels import Sentinels
from stores.work.items import Kind
from tests.support.engine import engine_running, run_until_idle
from tests.support.waiting import eventually, until

pytestmark = pytest.mark.usefixtures("zone")

SEEDS = Sentinels().seeded()
NAMES = [seed.name for seed in SEEDS.sentinels]


def only(home, event_type="greeting_requested", cron="30 2 * * *", **emit):
    tick = {"name": "tick", "schedule": {"cron": cron}, "emit": {"event_type": event_type, **emit}}
    home.sentinels.write_text(json.dumps({"sentinels": [tick], "seeds_offered": NAMES}))


@pytest.fixture
def look(store, clock):
    """An engine that has just started looks at the time, and runs nothing."""

    async def at(moment, formations=FORMATIONS):
        clock.set(f"{moment}Z")
        await SentinelTimer(store, build_router(store, formations)).fire_due()
        return await schedule.get_sentinel(store, "tick")

    return at


def kinds_of_firing(scheduled):
    return [(entry.firing.fate, entry.firing.count) for entry in reversed(scheduled.recent)]


def test_seeds_join_a_file_and_leave_the_owners_entries_alone():
    edited = SEEDS.get("ops-digest").but(enabled=False, note="too chatty")
    merged = Sentinels(sentinels=(edited,)).seeded()
    assert (len(merged.sentinels), merged.get("ops-digest")) == (5, edited)
    assert merged.seeded() == merged


async def test_a_seed_stays_out_whether_removed_by_command_or_by_editor(store):
    await sentinels.remove(store, "nightly-maintenance")
    written = json.loads(store.home.sentinels.read_text())
    written["sentinels"].pop()
    store.home.sentinels.write_text(json.dumps(written))
    await run_until_idle(store)
    assert [it.sentinel.name for it in await schedule.list_sentinels(store)] == NAMES[1:-1]


async def test_missed_firings_show_before_and_after_an_engine_returns(store, clock, world, look):
    only(store.home)
    await look("2027-01-01T18:00")
    clock.set("2027-01-04T09:00Z")
    assert (await schedule.get_sentinel(store, "tick")).skipped == 3
    assert kinds_of_firing(await look("2027-01-04T09:00")) == [("missed", 3)]
    assert [each["payload"]["count"] for each in world.events("sentinel_skipped")] == [3]
    assert world.events("greeting_requested") == []
    found = await look("2027-01-05T02:30")
    assert (kinds_of_firing(found), found.skipped) == ([("missed", 3), ("fired", 1)], 0)


async def test_a_running_engine_follows_edits_and_wakes_from_sleep(store, clock, world):
    only(store.home, cron="0 9 * * *")
    clock.set("2027-01-01T01:00Z")

    async def has_noticed(cron):
        history = await store.db.read(lambda tx: firings.find(tx, "tick"))
        return history and history.cron == cron

    async with engine_running(store):
        await eventually(lambda: has_noticed("0 9 * * *"))
        only(store.home, cron="30 2 * * *")
        await eventually(lambda: has_noticed("30 2 * * *"))
        clock.set("2027-01-04T02:30:10Z")
        await eventually(lambda: world.events("greeting_delivered"))
    assert kinds_of_firing(await schedule.get_sentinel(store, "tick")) == [
        ("missed", 3),
        ("fired", 1),
    ]
    assert len(world.events("greeting_requested")) == 1


async def test_a_sentinel_does_not_overlap_itself(store, look):
    only(store.home)
    for day in ("01T01:00", "01T02:30", "02T02:30", "03T02:30"):
        found = await look(f"2027-01-{day}")
    assert (kinds_of_firing(found), found.last.result.outcome) == (
        [("fired", 1), ("overlapped", 2)],
        "running",
    )
    with pytest.raises(Refused, match="had not finished"):
        await sentinels.run_now(store, "tick")
    await run_until_idle(store)
    assert (await schedule.get_sentinel(store, "tick")).last.result.outcome == "succeeded"
    assert kinds_of_firing(await look("2027-01-04T02:30"))[-1] == ("fired", 1)


class Night(Payload):
    EVENT = "night"


class Part(Payload):
    EVENT = "part"


class Dawn(Gathered):
    EVENT = "dawn"


class FanOut(Observer[Night]):
    name = "Fan Out"
    sinks_on = (Night,)

    async def run(self, payload, step):
        parts = [Emit(Part(), project) for project in ("one", "two")]
        return Outcome(
            "two parts",
            scatter=Scatter(parts, completed_by=[], reduce=Dawn, patience=timedelta(hours=4)),
        )


def part_ticket(root):
    return Ticket(Kind.MAINTENANCE, "a part")


NIGHTS = [Formation([FanOut()], work_roots={Part: WorkRoot(part_ticket)})]


async def test_parts_of_a_night_that_are_held_up_do_not_block_later_nights(
    store, clock, world, look
):
    only(store.home, "night")
    world.foundry("pacing", "pause", "--offline")
    await look("2027-01-01T01:00", NIGHTS)
    await look("2027-01-01T02:30", NIGHTS)
    async with engine_running(store, NIGHTS):
        await eventually(lambda: len(world.events("part")) == 2)
        clock.set("2027-01-01T09:00Z")
        await eventually(lambda: world.query("SELECT id FROM chains WHERE finished_at"))
        assert world.events("dawn")
        clock.set("2027-01-02T02:30Z")
        await eventually(lambda: len(world.events("night")) == 2)
    assert set(world.query("SELECT state FROM items")) == {"queued"}


async def test_a_payload_that_cannot_be_read_is_shown_and_emits_nothing(store, world, look):
    only(store.home, "execution_requested")
    await look("2027-01-01T01:00")
    [entry] = (await look("2027-01-01T02:30")).recent
    assert (entry.firing.fate, "prompt is missing" in entry.firing.reason) == ("refused", True)
    assert world.events("execution_requested") == []


async def test_running_by_hand_does_not_use_up_a_firing_that_is_due(store, clock, look):
    only(store.home)
    await look("2027-01-01T01:00")
    clock.set("2027-01-01T02:30:01Z")
    await sentinels.run_now(store, "tick")
    await run_until_idle(store)
    assert kinds_of_firing(await look("2027-01-01T02:31")) == [("by_hand", 1), ("fired", 1)]


async def test_an_engine_killed_as_it_fires_does_not_fire_again(store, clock, world, look):
    only(store.home)
    await look("2027-01-01T01:00")
    clock.set("2027-01-01T02:30Z")
    (world.root / "fatal").write_text("Timetable/commit: after #1")
    doomed = {"FOUNDRY_CRASH_LOG": world.root / "passed", "FOUNDRY_CRASH_AT": world.root / "fatal"}
    world.foundry("headless", env=doomed, code=-signal.SIGKILL)
    clock.set("2027-01-01T02:30Z")
    world.engine()
    until(lambda: world.events("greeting_delivered"))
    assert len(world.events("greeting_requested")) == 1


def test_the_commands(world, clock):
    clock.set("2027-01-01T12:00Z")
    add = ("sentinel", "add", "hello", "--event", "greet_requested", "--cron")
    assert "'25' is not a valid hour" in world.foundry(*add, "0 25 * * *", code=1).err
    assert "next 2027-01-02 07:00" in world.foundry(*add, "0 7 * * *").out
    assert "already" in world.foundry(*add, "0 8 * * *", code=1).err
    world.foundry("sentinel", "disable", "hello")
    ran = world.foundry("sentinel", "run", "hello", "--json").json
    assert (ran["next_fire_at"], ran["last_firing"]["outcome"]) == (None, "succeeded")
    world.foundry("sentinel", "enable", "hello")
    clock.set("2027-01-03T12:00Z")
    listed = world.foundry("sentinel", "list")
    assert listed.out.splitlines()[-1].split()[-3:] == ["✓", "succeeded", "2"]
    assert "Nothing fires" in listed.err
    world.foundry("sentinel", "remove", "hello")
    assert "Unknown sentinel" in world.foundry("sentinel", "show", "hello", code=1).err


async def test_what_would_fail_in_the_night_is_refused_when_added(store):
    task = ("nightly", "0 2 * * *", "execution_requested", "app")
    with pytest.raises(FoundryError, match="prompt is missing"):
        await sentinels.add(store, *task, {})
    with pytest.raises(FoundryError, match="Unknown project"):
        await sentinels.add(store, *task, {"prompt": "Tidy up"})
    with pytest.raises(FoundryError, match="Name it with --project"):
        await sentinels.add(store, "check", "@daily", "validation_requested", "system", {})
    await sentinels.add(store, "noon", "0 12 * * *", "commit_digest_started", "system", {})
    misspelt = await sentinels.add(store, "hi", "@daily", "greting_requested", "system", {})
    assert "Did you mean 'greeting_requested'?" in sentinels.warning_for(misspelt.sentinel)
