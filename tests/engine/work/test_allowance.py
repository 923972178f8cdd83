"""Caps and outages hold work, say why, and never discard it."""

import json
from contextlib import aclosing
from datetime import timedelta

import pytest

from engine.control.activity import emit, feed, spend
from engine.control.host import providers
from engine.control.work import pacing, queue
from engine.control.work.tasks import NewTask, submit_task
from engine.gateways.agents import AgentFailure, FailureKind
from engine.work.health import outage_from
from stores import times
from tests.support.campaigns import costs, in_turn, says
from tests.support.engine import engine_running, finished, fresh, run_until_idle
from tests.support.waiting import eventually
from tests.support.world import COMPLETE, WRITES_A_FILE

LOGGED_OUT = "echo 'Please log in' >&2; exit 75"


def submit(store, project="app"):
    return submit_task(store, NewTask(project, "Add a file"))


async def waits_for(store, item, reason):
    async def shown():
        return (await fresh(store, item)).reason.startswith(reason)

    await eventually(shown, reason)


async def test_a_usage_limit_is_waited_out_across_a_restart_in_the_same_worktree(
    world, repo, store
):
    limited = """echo half > work.txt; echo "{\\"retry_at\\": $(($(date +%s) + 3))}"; exit 75"""
    world.agent(in_turn(limited, "echo rest >> work.txt"))
    item = await submit(store)
    async with engine_running(store):
        await eventually(lambda: world.events("provider_unavailable"))
    await run_until_idle(store)

    detail = await queue.detail(store, item.id)
    assert (detail.item.state, repo.show("work.txt")) == ("landed", "half\nrest")
    [outage] = world.events("provider_unavailable")
    assert [session.status for session in detail.sessions] == ["unavailable", "ok", "ok"]
    assert times.stored(detail.sessions[1].started_at) >= outage["payload"]["until"][:19]
    assert [event.payload["state"] for event in detail.lifecycle] == ["queued", "running", "landed"]


async def test_a_fallback_takes_over_and_is_recorded_on_the_run(world, repo, store, task):
    agent = ["/bin/sh", str(world.scripts / "agent")]
    world.providers(scripted={"fallback": "Spare"}, spare={"command": agent})
    world.agent(in_turn(f"echo half > work.txt; {LOGGED_OUT}", "echo rest >> work.txt"))
    detail = await queue.detail(store, (await task()).id)
    assert repo.show("work.txt") == "half\nrest"
    assert [(s.provider, s.fallback_for) for s in detail.sessions] == [
        ("scripted", None),
        *[("spare", "scripted")] * 2,
    ]


async def test_an_expired_login_is_one_alert_and_thirty_items_stay_queued(world, repo, store):
    other = world.project("other")
    world.providers(scripted={}, healthy={"command": ["/bin/sh", str(world.scripts / "agent")]})
    world.register("other", agent="healthy")
    world.agent(LOGGED_OUT, project="app")
    first, *rest = [await submit(store) for _ in range(31)]
    elsewhere = await submit(store, "other")
    await run_until_idle(store)

    reason = "provider scripted unavailable: Please log in"
    assert {(it.state, it.reason) for it in [await fresh(store, item) for item in rest]} == {
        ("queued", reason)
    }
    assert ((await fresh(store, first)).reason, world.calls(first.id)) == (reason, ["execution"])
    assert (await fresh(store, elsewhere)).outcome.landed_commit == other.tip()
    assert len(world.events("provider_unavailable")) == 1
    assert world.foundry("queue", "open").out.count("pacing resume --provider scripted") == 1
    assert (await pacing.slots(store)).running == 0

    world.foundry("queue", "cancel", *(item.id for item in rest[1:]), "--offline")
    world.agent(WRITES_A_FILE, project="app")
    world.foundry("pacing", "resume", "--provider", "scripted")
    assert [world.finished(item.id)["state"] for item in (first, rest[0])] == ["landed"] * 2
    assert await providers.current_outages(store) == []


def test_a_command_does_not_wait_for_what_only_the_owner_can_clear(world, repo):
    world.agent(LOGGED_OUT)
    for state in ("running", "queued"):
        out = world.foundry("task", "app", "Add a file", code=3).out
        assert f"{state}  provider scripted unavailable: Please log in" in out
        assert out.count("`foundry pacing resume --provider scripted`") == 1


async def test_a_night_that_is_held_waits_and_says_what_would_lift_it(world, repo, store):
    world.register("app", actions={"iterate": True})
    world.home.pacing.write_text('{"max_usd_per_day": 0}')
    night = await emit.emit(store, "maintenance_cycle_started", "system", {})

    async def remedy():
        async with aclosing(feed.follow(store, night.id, start_engine=False)) as reports:
            progress = await anext(reports)
        return not progress.done and progress.remedy

    async with engine_running(store):
        assert "raise max_usd_per_day" in await eventually(remedy)


async def test_expensive_failures_stop_at_the_daily_cap_until_it_is_raised(world, repo, store):
    world.home.pacing.write_text('{"max_usd_per_day": 10}')
    world.agent(f'{costs(4)}; echo "$FOUNDRY_MAX_USD" >> {world.root}/allowed; exit 1')
    items = [await submit(store) for _ in range(5)]
    async with engine_running(store):
        await waits_for(store, items[-1], "daily spend cap reached: $12.00 of $10.00")
        await finished(store, items[2])
        assert [(await fresh(store, item)).state for item in items] == ["failed"] * 3 + [
            "queued"
        ] * 2
        assert (world.root / "allowed").read_text().split() == ["10.0", "6.0", "2.0"]
        world.home.pacing.write_text('{"max_usd_per_day": null}')
        await finished(store, items[-1])
    await pacing.set_max_running(store, 3)
    assert json.loads(world.home.pacing.read_text())["max_usd_per_day"] is None


def test_a_model_with_no_price_counts_towards_a_cap_as_an_estimate(world, repo):
    models = {"models": dict.fromkeys(("deep", "balanced"), "gpt-next")}
    world.providers(scripted=models, codex=models)
    world.home.pacing.write_text('{"max_usd_per_item": 5}')
    used = json.dumps({"input_tokens": 10**6, "output_tokens": 0})
    world.agent(f"""echo '{used}' > "$FOUNDRY_USAGE_FILE"; touch new""")
    assert world.task(code=3)["reason"] == "item spend cap reached: $10.00 of $5.00"
    assert "$10.00 (estimate)" in world.foundry("spend").out
    world.register("app", agent="codex")
    assert "gpt-next has no price, so spend and caps use an estimate" in (
        world.foundry("doctor", code=None).out
    )


def test_a_model_with_nothing_to_estimate_from_does_not_read_as_free(world, repo):
    world.agent("""echo '{"input_tokens": 9, "output_tokens": 9}' > "$FOUNDRY_USAGE_FILE"; false""")
    world.task(code=3)
    assert "unpriced" in world.foundry("spend").out


async def test_the_daily_cap_lifts_at_local_midnight(world, repo, store, monkeypatch):
    world.home.pacing.write_text('{"max_usd_per_day": 1}')
    world.agent(f"{costs(1)}; touch new")
    item = await submit(store)
    async with engine_running(store):
        await waits_for(store, item, "daily spend cap reached")
    now = times.now
    monkeypatch.setattr(times, "now", lambda: now() + timedelta(days=1))
    await run_until_idle(store)
    assert ((await fresh(store, item)).state, world.calls()) == ("landed", ["execution", "review"])


def test_an_item_cap_holds_the_review_and_the_command_says_so(world, repo):
    world.home.pacing.write_text('{"max_usd_per_item": 0.5}')
    world.agent(f"{costs(0.75)}; touch new")
    item = world.task(code=3)
    assert (item["state"], item["reason"]) == ("running", "item spend cap reached: $0.75 of $0.50")
    assert "new" in repo.files(item["task_branch"])
    world.quiet()
    world.home.pacing.write_text('{"max_usd_per_item": 2}')
    world.foundry("headless", "--until-idle")
    assert (world.item(item["id"])["state"], world.calls()) == ("landed", ["execution", "review"])


async def test_a_run_without_usage_is_unmeasured_and_never_zero(world, repo, store, task):
    world.agent(f"{costs(1.25)}; touch new", says(COMPLETE))
    await task()
    found = await spend.spend(store, times.now() - timedelta(days=1), spend.Grouping.STAGE)
    assert [(it.key, it.usd, it.unmeasured) for it in found.groups] == [
        ("execution", 1.25, 0),
        ("review", 0, 1),
    ]
    assert [e["payload"]["cost"]["basis"] for e in world.events("agent_session_ended")] == [
        "provider_reported",
        "unmeasured",
    ]
    lines = world.foundry("spend", "--by", "stage").out.splitlines()
    assert "$" not in next(line for line in lines if line.startswith("review"))
    assert lines[-1] == "Today: $1.25; the daily cap is $50.00."


@pytest.mark.parametrize(
    ("kind", "retry_in", "setbacks", "seconds"),
    [
        ("usage_limit", 3600, 0, 3600),
        ("usage_limit", -3600, 4, 32),
        ("usage_limit", None, 0, 1800),
        ("server", None, 0, 30),
        ("rate_limit", None, 3, 240),
        *((kind, None, 0, None) for kind in ("auth", "billing", "unknown_model", "sandbox")),
    ],
)
def test_how_long_each_kind_of_outage_lasts(kind, retry_in, setbacks, seconds):
    now = times.now()
    failure = AgentFailure(FailureKind(kind), "", retry_in and now + timedelta(seconds=retry_in))
    assert outage_from("p", failure, setbacks, now).until == (
        seconds and now + timedelta(seconds=seconds)
    )
