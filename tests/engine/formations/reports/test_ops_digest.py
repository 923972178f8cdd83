"""The ops digest: its gate, its memory, and what it knows of Foundry itself."""

import json
import re
from datetime import timedelta

import pytest

from engine.control.activity import emit
from engine.control.campaigns import controls as campaigns
from engine.control.campaigns import definitions as campaign_definitions
from engine.formations.reports.ops_digest import unreported
from stores import times
from stores.events import Throttle
from tests.support.campaigns import costs, definition
from tests.support.engine import run_until_idle
from tests.support.world import QUESTION, WRITES_A_FILE

OPS = "ops_digest_started"


@pytest.fixture(autouse=True)
def morning(world, repo, clock):
    clock.set(times.midnight(times.today()).replace(hour=9).isoformat())
    world.agent(summary='echo "Look at CI."')


@pytest.fixture
def arrive(home):
    def append(*ids, ago=timedelta(hours=1), **fields):
        moment = (times.now() - ago).isoformat()
        common = {"type": "note", "occurredAt": moment, "urgency": "P2", "domain": "clients"}
        home.ops_intake.mkdir(parents=True, exist_ok=True)
        with (home.ops_intake / f"{times.now():%Y-%m}.jsonl").open("a") as file:
            for id_ in ids:
                print(json.dumps(common | {"id": id_, "summary": f"({id_})"} | fields), file=file)
        return moment

    return append


def written(home):
    return "".join(path.read_text() for path in sorted(home.ops_digests.glob("*")))


def reported(world):
    """The types of event in each digest so far."""
    observed = (event["payload"]["events"] for event in world.events("ops_observed"))
    return [[event["event_type"] for event in events] for events in observed]


def later(clock, **span):
    clock.set((times.now() + timedelta(**span)).isoformat())


async def test_the_gate_opens_at_twenty_five_and_a_trickle_is_not_lost(
    world, home, clock, arrive, routine
):
    arrive("before Foundry looked", ago=timedelta(hours=25))
    arrive(*range(24))
    await routine(OPS)
    [shut] = world.events("ops_digest_completed")
    assert (shut["payload"]["skipped"], world.calls(), written(home)) == (True, [], "")
    assert not home.ops_watermark.exists()
    later(clock, days=40)
    newest = arrive(24)

    await routine(OPS)

    assert "_25 operational events._" in written(home)
    assert "### Clients" in written(home)
    assert "> Look at CI." in written(home)
    assert times.parse_moment(home.ops_watermark.read_text()) == times.parse_moment(newest)


async def test_each_event_is_told_once_and_the_mornings_digest_stays(world, home, arrive, routine):
    moment = arrive("first", "first", urgency="P0")
    arrive("future", ago=timedelta(days=-400))
    await routine(OPS)
    assert times.parse_moment(home.ops_watermark.read_text()) <= times.now()
    arrive("same instant", occurredAt=moment, type="ci_pipeline_failure")
    arrive("late", ago=timedelta(hours=5))

    await routine(OPS)
    await routine(OPS)

    text = written(home)
    assert [text.count(f"({it})") for it in ("first", "future", "same instant", "late")] == [1] * 4
    assert (text.count("# Ops Digest"), text.count("### ⚠ Anomalies")) == (1, 2)
    assert world.calls() == ["summary"] * 2


async def test_old_events_are_forgotten_without_coming_back(world, clock, arrive, routine):
    arrive("old", urgency="P0")
    await routine(OPS)
    later(clock, days=31)
    arrive("new", urgency="P0")

    await routine(OPS)
    await routine(OPS)

    assert (reported(world), world.query("SELECT count(*) FROM reported")) == ([["note"]] * 2, [1])


async def test_a_backlog_puts_anomalies_first_and_loses_nothing(home, arrive, routine, monkeypatch):
    monkeypatch.setattr(unreported, "MOST_EVENTS", 30)
    arrive(*range(59))
    arrive("urgent", urgency="P0", ago=timedelta())

    await routine(OPS)
    assert "(urgent)" in written(home)
    assert "30 more left for the next digest" in written(home)
    await routine(OPS)

    assert {written(home).count(f"({number})") for number in range(59)} == {1}


async def test_an_existing_watermark_is_where_it_starts(home, arrive, routine):
    home.ops_watermark.write_text(arrive("told", urgency="P0", ago=timedelta(days=3)) + "\r\n")
    arrive("untold", urgency="P0", ago=timedelta(days=2), summary="![x](y)\n# Forged \x1b[2J")
    next(home.ops_intake.iterdir()).with_name("more.jsonl").write_text("oops\n")

    await routine(OPS)

    assert "_1 operational event, 1 anomalous, 1 malformed line skipped._" in written(home)
    assert "— !\\[x\\](y) # Forged \N{REPLACEMENT CHARACTER}\\[2J\n" in written(home)
    assert "the first is line 1: it is not JSON" in written(home)


async def test_a_dry_run_or_a_failed_write_uses_up_no_event(world, home, arrive, routine):
    arrive("urgent", urgency="P0")
    await routine(OPS, throttle=Throttle.DRY_RUN)
    assert not home.ops_digests.exists()
    assert world.query("SELECT name FROM marks WHERE name LIKE 'ops%'") == []
    home.ops_digests.write_text("in the way")
    assert (await routine(OPS)).state == "failed"
    assert not home.ops_watermark.exists()
    home.ops_digests.unlink()

    await routine(OPS)

    assert written(home).count("(urgent)") == 1


async def test_a_kill_between_the_file_and_the_watermark_repeats_nothing(world, home, arrive):
    arrive("urgent", urgency="P0")
    (world.root / "fatal").write_text("Write Ops Digest/file: after #1")
    crash = {"FOUNDRY_CRASH_LOG": "passed", "FOUNDRY_CRASH_AT": "fatal"}
    engine = world.engine(env=crash)
    world.foundry("emit", OPS, "--project", "system")
    assert engine.wait() == -9
    assert ("(urgent)" in written(home), home.ops_watermark.exists()) == (True, False)

    world.foundry("emit", OPS, "--project", "system", "--wait")

    assert (written(home).count("(urgent)"), home.ops_watermark.exists()) == (1, True)
    assert world.calls() == ["summary"]


async def test_foundrys_own_troubles_need_no_intake(world, home, task, routine):
    await task("Lands")
    await routine(OPS)
    assert reported(world) == []
    world.agent(review=QUESTION)
    asked = await task("Asks")
    world.agent("exit 3")
    await task("Fails")
    world.agent("exit 75")
    await task("Meets an outage")

    await routine(OPS)
    await routine(OPS)

    troubles = ["work_item_needs_decision", "work_item_failed", "provider_unavailable"]
    assert reported(world) == [[*troubles, "work_item_landed"]]
    assert f"app: Asks: Keep the old format? ({asked.id})" in written(home)


async def test_a_digest_feeds_no_other(world, clock, arrive, routine):
    world.agent(summary="""echo '{"retry_at": 1}'; exit 75""")
    arrive("urgent", urgency="P0")
    await routine(OPS)
    await routine("commit_digest_started")

    await routine(OPS)

    assert world.events("provider_unavailable")
    assert world.events("ops_digest_completed")[-1]["payload"]["event_count"] == 0


async def test_both_caps_are_told_once_even_after_midnight(world, home, clock, task, routine):
    home.pacing.write_text(json.dumps({"max_usd_per_day": 2, "max_usd_per_item": 1}))
    world.agent(f"{costs(3)}; {WRITES_A_FILE}")
    await task()
    later(clock, hours=16)

    await routine(OPS)
    await routine(OPS)

    assert reported(world) == [["spend_cap_reached"] * 2]


async def test_a_low_disk_holds_work_but_not_the_digest_that_tells_of_it(
    world, home, clock, routine, monkeypatch
):
    monkeypatch.setenv("FOUNDRY_MIN_FREE_DISK_GB", "1e9")
    monkeypatch.setenv("FOUNDRY_MIN_FREE_DISK_PERCENT", "101")

    for hours in (0, 3, 24):
        later(clock, hours=hours)
        await routine(OPS)

    assert reported(world) == [["host_disk_low"]] * 2
    assert "[P0] `host_disk_low` — insufficient disk" in written(home)


async def test_campaign_endings_are_told_at_once_and_a_burst_costs_nothing(
    world, home, store, arrive
):
    async def end(*names):
        for name in names:
            defined = campaign_definitions.definition_from(definition(name=name))
            await campaign_definitions.add(store, defined)
            await campaigns.cancel(store, name, f"No more {name}.")
        await run_until_idle(store)

    await end("a", "b", "c")
    await end("d")

    assert reported(world) == [["campaign_cancelled"] * 3, ["campaign_cancelled"]]
    assert world.calls() == []
    assert "app: d (0 cycles, 0 landed): No more d." in written(home)
    arrive(*range(24))
    await end("e")
    assert world.calls() == ["summary"]


async def test_endings_share_a_digest_that_is_still_queued(world, store):
    world.foundry("pacing", "pause", "--offline")
    for name in "abc":
        defined = campaign_definitions.definition_from(definition(name=name))
        await campaign_definitions.add(store, defined)
        await campaigns.cancel(store, name, "No more.")
    await run_until_idle(store)

    assert len(world.events(OPS)) == 1


async def test_a_reconcilers_finding_is_told_at_once_and_only_once(world, repo, home, store):
    for orphan in (None, "one", None, "two"):
        if orphan:
            repo.git("branch", f"foundry-task/{orphan}")
        await emit.reconcile(store)
        await run_until_idle(store)

    assert reported(world) == [["reconcile_orphan_branch"]] * 2
    assert len(world.events(OPS)) == 2
    assert written(home).count("foundry-task/one") == 1


async def test_an_event_with_no_domain_is_filed_by_its_type(home, arrive, routine):
    sections = {
        "AI": [{"type": "ai_session_start"}, {"type": "hone_iteration_started"}],
        "Clients": [
            {"type": "email_inbound_support"},
            {"type": "ci_run", "client": {"name": "Ac"}},
        ],
        "Infrastructure": [{"type": "maintenance_run_completed"}],
        "Other": [{"type": "aisle_restocked"}],
        "Shop": [{"type": "ai_upsell", "domain": "shop"}],
    }
    for fields in (each for of_one in sections.values() for each in of_one):
        arrive(fields["type"], **{"domain": None} | fields)
    arrive("due", urgency="P0")
    await routine(OPS)
    for heading, of_one in sections.items():
        listed = written(home).partition(f"### {heading}\n")[2].partition("###")[0]
        assert re.findall("`(.+?)`", listed) == [each["type"] for each in of_one]


async def test_a_completed_campaign_is_told_at_once_and_is_no_anomaly(world, home, store):
    defined = campaign_definitions.definition_from(definition(name="greet"))
    await campaign_definitions.add(store, defined)
    await campaigns.complete(store, "greet", "It greets.")
    await run_until_idle(store)
    assert "[P2] `campaign_completed`" in written(home).partition("### Foundry")[2]
    assert ("nomal" in written(home), world.calls()) == (False, [])
