"""What needs the owner reaches them elsewhere, once, and holds nothing up on its way."""

import json
import subprocess
import sys
from datetime import timedelta

import pytest

from engine.control.campaigns import controls as campaigns
from engine.control.host import alerts
from engine.control.upkeep import improvement
from engine.control.work.tasks import NewTask, submit_task
from stores import times
from stores.events import Throttle
from tests.support.campaigns import costs, definition
from tests.support.engine import engine_running, finished, run_until_idle
from tests.support.iteration import script_iteration
from tests.support.receiver import SECRET, Receiver
from tests.support.waiting import eventually, until
from tests.support.world import COMPLETE, DEFECT, QUESTION, WRITES_A_FILE


@pytest.fixture
def receiver(world):
    with Receiver() as started:
        notify(world, urls=[started.url])
        yield started


@pytest.fixture
def inbox(world):
    """What an alert command has been given. It fails while the file `down` exists."""
    path = world.root / "in box"
    path.touch()
    notify(world, command=["sh", "-c", 'cat >> "$0"; [ ! -e "$1" ]', path, world.root / "down"])
    return lambda: [json.loads(line) for line in path.read_text().splitlines()]


def notify(world, **settings):
    world.home.notifications.write_text(json.dumps(settings, default=str))


def files_holding(world, text):
    files = (path for path in world.home.root.rglob("*") if path.is_file())
    return {path.name for path in files if text.encode() in path.read_bytes()}


async def test_a_question_arrives_before_an_idle_engine_exits(world, repo, task, receiver):
    world.agent(review=QUESTION)
    item = await task("Read <b>old</b> files & $HOME")
    [alert] = receiver.received
    assert (alert["title"], alert["type"]) == ("app has a question", "warning")
    assert alert["message"].splitlines() == [
        "Read <b>old</b> files & $HOME",
        "Keep the old format?",
        "1. Keep it",
        "2. Drop it",
        f"foundry queue show {item.id}",
    ]


@pytest.mark.parametrize(
    ("execution", "review", "pacing", "expected"),
    [
        (WRITES_A_FILE, COMPLETE, {}, []),
        (WRITES_A_FILE, DEFECT, {}, [("question", "app has work that did not land")]),
        ("exit 1", COMPLETE, {}, [("failure", "app has work that failed")]),
        ("echo 'Log in' >&2; exit 75", COMPLETE, {}, [("outage", "scripted is unavailable")]),
        (
            f"{WRITES_A_FILE}; {costs(2)}",
            COMPLETE,
            {"max_usd_per_item": 1},
            [("cap", "app has work at its spend cap")],
        ),
    ],
)
async def test_what_is_told(world, repo, store, task, inbox, execution, review, pacing, expected):
    world.agent(execution, review)
    world.home.pacing.write_text(json.dumps(pacing))
    await task()
    await run_until_idle(store)
    assert [(alert["topic"], alert["title"]) for alert in inbox()] == expected


async def test_the_daily_cap_is_told_once_however_much_waits(world, repo, store, inbox):
    world.agent(f"{WRITES_A_FILE}; {costs(60)}")
    for _ in range(3):
        await submit_task(store, NewTask("app", "Add a file"))
    async with engine_running(store):
        await eventually(inbox)
        await eventually(lambda: not any(world.query("SELECT pending FROM deliveries")))
    [alert] = inbox()
    assert alert["body"].startswith("daily spend cap reached: $60.00 of $50.00")


async def test_a_campaign_is_told_of_when_it_escalates(world, repo, store, inbox):
    world.agent(formation={"decision": "escalate", "reason": "Which format is meant?"})
    file = world.root / "campaign.json"
    file.write_text(json.dumps(definition()))
    world.foundry("campaign", "add", file, "--offline")
    await campaigns.advance(store, "adopt")
    await run_until_idle(store)
    [alert] = inbox()
    assert (alert["topic"], alert["campaign"]) == ("question", "adopt")
    assert alert["body"] == "Which format is meant?\nfoundry campaign show adopt"


async def test_the_nightly_summary_is_sent_but_not_a_dry_runs(world, repo, store, inbox):
    script_iteration(world)
    world.register("app", actions={"iterate": True})
    for throttle in (Throttle.DRY_RUN, Throttle.FULL):
        await improvement.run_cycle(store, throttle)
        await run_until_idle(store)
    [alert] = inbox()
    [written] = world.home.audits.rglob("summary.md")
    assert (alert["topic"], alert["body"]) == ("summary", written.read_text())


async def test_neither_the_past_nor_an_unwanted_topic_is_sent(world, repo, task, inbox):
    settings = json.loads(world.home.notifications.read_text())
    world.home.notifications.unlink()
    world.agent("exit 1")
    await task()
    notify(world, **settings, topics=["Failure "])
    wanted = await task()
    world.agent(WRITES_A_FILE, QUESTION)
    await task()
    assert [alert["item_id"] for alert in inbox()] == [wanted.id]


async def test_a_silent_endpoint_delays_no_work_and_no_other_target(
    world, repo, store, inbox, request
):
    settings = json.loads(world.home.notifications.read_text())
    receiver = request.getfixturevalue("receiver")
    receiver.may_answer.clear()
    notify(world, **settings, urls=[receiver.url + "?rto=600"])
    world.agent("exit 1")
    async with engine_running(store):
        await submit_task(store, NewTask("app", "First"))
        await eventually(lambda: receiver.received)
        await finished(store, await submit_task(store, NewTask("app", "Second")))
        await eventually(lambda: len(inbox()) == 2)
    assert len(receiver.received) == 1
    assert world.query("SELECT count(*) FROM deliveries WHERE pending AND target != 'command'") == [
        2
    ]


def test_an_engine_killed_in_mid_send_does_not_send_again(world, repo, receiver):
    receiver.may_answer.clear()
    notify(world, urls=[receiver.url + "?rto=600"])
    world.agent("exit 1")
    engine = world.engine()
    world.submit("--offline")
    until(lambda: receiver.received)
    engine.kill()
    engine.wait()
    assert files_holding(world, SECRET) == {"notifications.json"}
    receiver.may_answer.set()
    world.foundry("headless", "--until-idle")
    assert len(receiver.received) == 1
    assert world.query("SELECT pending FROM deliveries") == [0]
    assert not list(world.home.outbox.iterdir())


async def test_a_failed_alert_is_tried_again_later_and_in_the_end_given_up(
    world, repo, store, task, inbox, clock
):
    (world.root / "down").touch()
    world.agent("exit 1")
    await task()
    await run_until_idle(store)
    assert len(inbox()) == 1
    for _ in range(7):
        clock.set((times.now() + timedelta(hours=9)).isoformat())
        await run_until_idle(store)
    assert len(inbox()) == 6
    assert len({alert["id"] for alert in inbox()}) == 1


async def test_a_refusal_is_reported_without_the_url(world, repo, store, task, receiver, caplog):
    receiver.status = 500
    world.agent("exit 1")
    await task()
    [check] = await alerts.checks(store)
    assert check.status == "warning"
    assert "urls[0] (json) was not sent" in check.detail
    assert "urls[0] (json) was not sent" in caplog.text
    assert SECRET not in caplog.text + check.detail
    assert files_holding(world, SECRET) == {"notifications.json"}


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"urls": f"json://127.0.0.1/{SECRET}"}, "urls: should be a list"),
        ({"urls": [SECRET]}, "urls[0]: should be an Apprise URL, like ntfy://HOST/TOPIC"),
        ({"command": f"notify --token {SECRET}"}, "command: should be a list"),
        ({"url": SECRET}, "unknown key 'url'; did you mean 'urls'?"),
    ],
)
async def test_a_broken_file_is_reported_and_not_quoted(world, store, settings, cause):
    notify(world, **settings)
    assert store.settings_problems() == [f"{world.home.notifications}: {cause}"]


def test_a_test_alert_says_how_each_target_fared(world, receiver):
    notify(world, urls=[receiver.url, f"nosuch://{SECRET}"], command=["/no/such/program"])
    said = world.foundry("alerts", "test", "--json", code=1)
    assert [(it["subject"], it["detail"][:16]) for it in said.json["checks"]] == [
        ("urls[0] (json)", "sent"),
        ("urls[1] (nosuch)", "Apprise does not"),
        ("command", "a program was no"),
    ]
    assert [alert["title"] for alert in receiver.received] == ["A test from Foundry"]
    assert SECRET not in said.out + said.err

    world.home.notifications.write_text('{"urls": [')
    assert "notifications.json, line 1" in world.foundry("doctor", code=1).out


def test_an_engine_does_not_import_apprise():
    script = "import sys, engine.control.host.hosting; sys.exit('apprise' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
