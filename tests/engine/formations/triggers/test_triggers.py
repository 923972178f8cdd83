"""What starts a workflow by itself, and what does not."""

import asyncio
import hmac
import json
import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest
from jsonschema import Draft202012Validator

from engine.control.activity.emit import emit
from engine.control.host.webhook import listening
from engine.control.upkeep import triggers
from engine.control.work import follow_ups, workflows
from engine.control.work.tasks import NewTask, submit_task
from engine.formations.triggers.hook import TriggerHook
from engine.formations.triggers.poll import ForgeNews
from engine.formations.workflows.language.file_schema import file_schema
from engine.hosting.trigger_timer import TriggerTimer
from engine.work import lifecycle, scheduler
from engine.work.conditions import Conditions
from engine.work.pacing import Start, plan
from stores import times
from stores.errors import InvalidInput, NotFound, Refused
from stores.events import Throttle
from stores.formats import yaml
from stores.hosting import triggers as stored
from stores.work import items, workflow_runs
from stores.work.items import Disposition, Section, State
from tests.support.engine import run_until_idle
from tests.support.workflows import declare, examples_in, install_example, tool

CHANGELOG, EVERYTHING = examples_in("triggers.md")
SECRET = "a secret of some length"
NOTHING = {"idle": {"type": "compute", "values": {"one": 1}}}


@pytest.fixture
def switch_on(store, home, repo):
    async def of(on, nodes=NOTHING, name="flow", **heading):
        declare(home, nodes, name=name, on=on, **heading)
        return await triggers.enable(store, name, "app", {})

    return of


@pytest.fixture
def queued(store):
    """Gives triggers their turn, but runs nothing. Returns each queued run's variables."""

    timer = TriggerTimer()

    def turn(tx):
        timer.fire_due(tx, Conditions.of(store))
        TriggerHook().queue_due_work(tx, Conditions.of(store))
        waiting = items.in_section(tx, Section.QUEUED)
        return [workflow_runs.get(tx, it.id).frame.given for it in waiting]

    return partial(store.db.transaction, turn)


async def reasons(store, name="flow"):
    return [it.firing.reason for it in (await triggers.get(store, name)).recent]


@pytest.mark.parametrize(
    ("old", "new", "line", "said"),
    [
        ("overlap: skip", "overlap: stack", 3, "skip"),
        ("overlap: skip", "overlaps: skip", 3, "did you mean 'overlap'"),
        ("overlap: skip", "max_per_day: 0", 3, "greater than 0"),
        ("overlap: skip", "webhook: also", 3, "give one of"),
        ("overlap: skip", "where: [a]", 3, "where"),
        ("event.payload.reason", "outputs.note.ok", 3, "unknown name 'outputs'"),
        ("event.payload.reason", "event.paylod", 3, "did you mean 'payload'"),
        ("0 7 * * 1", "0 25 * * 1", 4, "'25' is not a valid hour"),
        ("{about: the weekend}", "{abuot: it}", 4, "unknown variable 'abuot'"),
        ("vars: {about: the weekend}", "when: 'true'", 4, "`when` has no use with `schedule`"),
        ("pipeline_failed", "pipeline_broke", 5, "pipeline_failed"),
        ("forge: pipeline_failed", "forge: pipeline_failed, project: b", 5, "`project` has no use"),
        (" label: triage,", "", 7, "go together"),
        ("webhook: alert", "webhook: a/b", 8, "webhook"),
        ("level > 2", "level >", 9, "when: unexpected"),
    ],
)
def test_a_fault_is_reported_with_its_line(store, home, old, new, line, said):
    faults = workflows.examine(store, install_example(home, EVERYTHING.replace(old, new))).faults
    assert [it.line for it in faults if said in it.message] == [line], faults


def test_the_schema_for_editors_knows_them():
    fits = Draft202012Validator(file_schema()).is_valid
    texts = (CHANGELOG, EVERYTHING, EVERYTHING.replace("overlap:", "overlaps:"))
    assert [fits(yaml.load(text, Path("flow.yaml")).data) for text in texts] == [True, True, False]


async def test_a_landing_starts_the_example_once_and_only_when_it_is_on(store, home, world, repo):
    async def task():
        item = await submit_task(store, NewTask("app", "Add a file"))
        await run_until_idle(store)
        return world.item(item.id)["landed_commit"]

    name = install_example(home, CHANGELOG)
    await task()
    await triggers.enable(store, name, "app", {})
    commit = await task()

    [run] = world.query("SELECT id FROM items WHERE source = 'trigger:changelog@app'")
    assert f"for commit {commit}" in world.prompt(run)
    assert (world.item(run)["landed_commit"], world.item(run)["lane"]) == (
        repo.tip(),
        "maintenance",
    )


async def test_triggers_that_set_each_other_off_go_round_once(store, world, switch_on):
    await switch_on("ping", {"say": {"type": "emit", "event": "pong"}}, name="a")
    await switch_on("pong", {"say": {"type": "emit", "event": "ping"}}, name="b")
    await emit(store, "ping", "app", {})
    await run_until_idle(store)
    assert sorted(world.query("SELECT source FROM items")) == ["trigger:a@app", "trigger:b@app"]
    assert await reasons(store, "a") == ["its own run led to the event", None]


async def test_a_question_counts_as_overlap_and_its_answers_failure_as_its_own(
    store, world, switch_on
):
    nodes = {
        "ask": {"type": "human", "question": "Go on?"},
        "break": tool("true", env={"A": "{{ 1 / 0 }}"}),
    }
    await switch_on([{"event": "ping", "overlap": "skip"}, "failed"], nodes)
    for _ in range(2):
        await emit(store, "ping", "app", {})
        await run_until_idle(store)
    await follow_ups.decide(store, world.query("SELECT id FROM items"), "Yes")
    await run_until_idle(store)
    assert await reasons(store) == [
        "its own run led to the event",
        "its last run was waiting for your answer",
        None,
    ]
    result = (await triggers.get(store, "flow")).last.result
    assert (result.outcome, result.summary.split(":")[0]) == ("failed", "break")


async def test_overlapping_runs_are_skipped_or_take_turns(store, world, switch_on, queued):
    world.register("app", parallel=3)
    given = {"vars": {"n": "{{ event.payload.n }}"}}
    await switch_on({"event": "ping", "max_per_day": 2, **given}, vars={"n": 0})
    await switch_on({"event": "pong", "overlap": "skip", **given}, name="shy", vars={"n": 0})
    await emit(store, "ping", "app", {"n": 9}, Throttle.DRY_RUN)
    await emit(store, "ping", "elsewhere", {"n": 9})
    for n, name in enumerate(["ping", "ping", "ping", "pong", "pong"]):
        await emit(store, name, "app", {"n": n})

    assert await queued() == await queued() == [{"n": 0}, {"n": 1}, {"n": 3}]
    assert "2 times in a day" in (await reasons(store))[0]
    assert await reasons(store, "shy") == ["its last run had not finished", None]

    def starting(tx):
        waiting = items.in_section(tx, Section.QUEUED)
        situation = scheduler.read_situation(tx, waiting, Conditions.of(store))
        verdicts = plan(waiting, replace(situation, max_running=9))
        return [isinstance(verdict, Start) for _, verdict in verdicts]

    assert await store.db.read(starting) == [True, False, True]


async def test_it_runs_the_file_as_it_was_switched_on(store, home, world, switch_on):
    async def ping():
        await emit(store, "ping", "app", {})
        await run_until_idle(store)

    said = world.root / "said"
    declare(home, {"say": tool(f"echo old >> {said}")}, name="inner")
    await switch_on("ping", {"sub": {"type": "workflow", "workflow": "inner"}})
    inner = declare(home, {"say": tool(f"echo new >> {said}")}, name="inner")
    await ping()
    assert (await triggers.get(store, "flow")).changed == (inner,)
    await emit(store, "ping", "app", {})
    assert (await triggers.enable(store, "flow", None, {})).changed == ()
    await run_until_idle(store)
    await triggers.disable(store, "flow")
    await ping()
    await triggers.enable(store, "flow@app", None, {})
    await run_until_idle(store)
    assert said.read_text().split() == ["old", "new"]


async def test_an_event_that_does_not_fit_is_explained_and_stops_no_other(store, switch_on, queued):
    on = {"event": "ping", "when": "event.payload.go", "vars": {"n": "{{ event.payload.n }}"}}
    await switch_on(on, vars={"n": 0})
    for payload in ({}, {"go": True, "n": "many"}, {"go": False}, {"go": True, "n": 1}):
        await emit(store, "ping", "app", payload)
    assert await queued() == [{"n": 1}]
    _, wrong_kind, lacking = await reasons(store)
    assert ("should be a number" in wrong_kind, "'go'" in lacking) == (True, True)


async def test_a_restored_home_does_not_fire_for_what_it_may_have_done(store, switch_on, queued):
    await switch_on("ping")
    await emit(store, "ping", "app", {})
    await store.db.transaction(partial(stored.count_all_from, moment=times.now()))
    assert await queued() == []


async def test_only_the_owner_switches_one_on_and_only_if_it_could_run(
    store, switch_on, monkeypatch
):
    with pytest.raises(Refused, match="has no `on`"):
        await switch_on([])
    with pytest.raises(InvalidInput, match="needs a value for 'goal'"):
        await switch_on("ping", vars={"goal": None})
    with pytest.raises(NotFound, match="project"):
        await switch_on({"event": "ping", "project": "nowhere"})
    [doubt] = triggers.doubts_about(await switch_on(["landd", "failed", "gate_flaked"]))
    assert "Did you mean 'landed'" in doubt

    monkeypatch.setenv("FOUNDRY_WORK_ITEM", (await submit_task(store, NewTask("app", "Go"))).id)
    for control in (
        triggers.enable(store, "flow", "app", {}),
        triggers.disable(store, "flow"),
        emit(store, "landd", "app", {}),
    ):
        with pytest.raises(Refused, match="own agents"):
            await control


async def test_a_schedule_fires_once_and_what_it_missed_is_not_made_up(
    store, clock, switch_on, queued
):
    clock.set("2030-01-07T06:10:00+00:00")
    await switch_on({"schedule": "0 * * * *", "vars": {"at": "{{ event.at }}"}}, vars={"at": ""})
    assert await queued() == []
    clock.set("2030-01-07T09:00:01+00:00")
    assert await queued() == await queued() == [{"at": "2030-01-07T09:00:00+00:00"}]
    clock.set("2030-01-07T10:00:01+00:00")
    assert len(await queued()) == 1
    recent = (await triggers.get(store, "flow")).recent
    told = [(it.firing.fate, it.firing.count) for it in recent]
    assert told == [("overlapped", 1), ("fired", 1), ("missed", 2)]


async def test_a_forge_starts_it_once_for_each_new_thing_by_a_writer(
    store, home, repo, gitlab, queued
):
    async def polled():
        await ForgeNews().ask(store, store.registry.read().get("app"))
        return [it["about"] for it in await queued()]

    site = gitlab.site
    for branch in ("old", "theirs", "new", "foundry-task/ours"):
        site.push(branch, {"file": branch})
    site.propose("old", "Old")
    site.merge_requests[0]["created_at"] = "2020-01-01T00:00:00+00:00"
    site.pipeline("main", "failed")
    await triggers.enable(store, install_example(home, EVERYTHING), "app", {})
    assert await polled() == []

    site.propose("theirs", "Theirs", by="reader")
    site.propose("foundry-task/ours", "Ours")
    site.propose("new", "New")
    site.label(site.issue("Unwanted"), "triage", by="reader")
    site.label(site.issue("Wanted"), "triage")
    site.pipeline("main", "success")
    failed = f"https://gitlab.example.com/{site.pipeline('main', 'failed')}"
    assert await polled() == await polled() == ["New", "Wanted", failed]

    def as_if_it_landed(tx):
        item, landing = (
            items.in_section(tx, Section.QUEUED)[2],
            Disposition(landed_commit=repo.tip()),
        )
        lifecycle.change(tx, item.id, lambda it: it.but(state=State.LANDED, disposition=landing))

    await store.db.transaction(as_if_it_landed)
    site.pipeline("main", "failed")
    assert await polled() == ["New", "Wanted"]
    assert (await reasons(store, "look-into-it"))[0] == "its own run led to the event"


async def test_a_signed_delivery_starts_it_once(store, home, github, queued, monkeypatch):
    def signed(body, secret=SECRET):
        return {
            "X-Hub-Signature-256": f"sha256={hmac.new(secret.encode(), body, 'sha256').hexdigest()}"
        }

    monkeypatch.setenv("FOUNDRY_TRIGGER_SECRET", SECRET)
    monkeypatch.setenv("FOUNDRY_WEBHOOK_SECRET", SECRET)
    with pytest.raises(InvalidInput, match="must differ"):
        await listening(store, "0", print).__aenter__()
    monkeypatch.setenv("FOUNDRY_WEBHOOK_SECRET", f"{SECRET}, for forges")
    await triggers.enable(store, install_example(home, EVERYTHING), "app", {})
    loud, quiet = (json.dumps({"level": it, "text": "{{ 1 + 1 }}"}).encode() for it in (3, 1))

    async with listening(store, "0", lambda _: None) as url, httpx.AsyncClient() as client:
        for hook, body, headers, status in [
            ("alert", loud, {}, 401),
            ("alert", loud, signed(quiet), 401),
            ("alert", loud, signed(loud, f"{SECRET}, for forges"), 401),
            ("alert", loud, {"X-Gitlab-Token": SECRET}, 401),
            ("other", loud, signed(loud), 404),
            ("alert", b"level=3", signed(b"level=3"), 400),
            ("alert", b"[NaN]", signed(b"[NaN]"), 400),
            ("alert", quiet, signed(quiet), 202),
            ("alert", loud, signed(loud), 202),
            ("alert", loud, signed(loud), 200),
        ]:
            reply = await client.post(f"{url}hooks/{hook}", content=body, headers=headers)
            assert reply.status_code == status, (hook, body, headers)
        sending = examples_in("triggers.md", "sh")[-1].replace(
            "127.0.0.1:8765", urlsplit(url).netloc
        )
        sender = await asyncio.create_subprocess_shell(sending, env=os.environ | {"no_proxy": "*"})
        assert await sender.wait() == 0
    assert await queued() == [{"about": "{{ 1 + 1 }}"}, {"about": "The queue is backing up"}]
