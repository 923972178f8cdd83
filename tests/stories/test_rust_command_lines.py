"""Command lines and settings that people bring from the Rust Foundry."""

import json
import socket

import pytest

from engine.control.activity import emit
from engine.control.host.addresses import other_host
from stores.errors import NotFound, Refused
from stores.events import Throttle
from tests.support.iteration import script_iteration

ITERATE = {"status": "ok", "actions": {"iterate": True, "maintain": False}}


def test_a_project_follows_the_event_or_is_the_whole_home(world):
    def emitted(*args):
        event = world.foundry("emit", *args, "--offline", "--json").json
        return event["project"], event["throttle"]

    assert emitted("greet_requested", "hello", "--throttle", "audit_only") == ("hello", "dry_run")
    assert emitted("commit_digest_started", "--throttle", "dry_run") == ("system", "dry_run")
    assert "Name the project" in world.foundry("emit", "scan_requested", code=2).err
    assert "once" in world.foundry("emit", "tick", "a", "--project", "b", code=2).err


def test_a_project_put_before_the_event_is_pointed_out(world):
    told = world.foundry("emit", "app", "iteration_requested", "--offline").err

    assert "Did you mean `foundry emit iteration_requested app`?" in told


def test_a_dry_run_of_the_night_has_a_flag_of_its_own(world, repo):
    world.register("app", actions={"iterate": True})

    world.foundry("run", "--dry-run", "--throttle", "full", "--offline", "--no-wait")

    assert [it["throttle"] for it in world.events("maintenance_cycle_started")] == ["dry_run"]


def test_a_sentinel_that_only_audits_is_a_dry_run(world, store):
    emission = {"event_type": "scan_requested", "project": "app", "throttle": "audit_only"}
    entry = {"name": "audit", "schedule": {"cron": "0 3 * * *"}, "emit": emission}
    world.home.sentinels.write_text(json.dumps({"version": 1, "sentinels": [entry]}))

    assert store.sentinels.read().get("audit").emit.throttle is Throttle.DRY_RUN


def test_waiting_on_an_event_from_the_middle_of_a_formation_waits_for_its_work(world, repo):
    def waited(event_type, payload, code):
        args = ("emit", event_type, "app", "--payload", json.dumps(payload), "--wait")
        return world.foundry(*args, code=code)

    world.engine()
    script_iteration(world)

    assert "Finalize Task" in waited("plan_completed", {"plan": "Add a line"}, 0).out
    assert world.calls() == ["execution", "review"]
    assert repo.git("show", "main:notes.txt").split() == ["better"]

    assert "Commit and Push" in waited("project_validation_completed", ITERATE, 0).out
    assert repo.git("show", "main:notes.txt").split() == ["better", "better"]

    world.agent(assessment="exit 1")
    waited("project_validation_completed", ITERATE, 3)
    assert "nothing ran" in waited("plan_completed", {"plan": " "}, 3).err


async def test_an_event_that_queues_work_needs_the_owner_and_a_project(store, repo, monkeypatch):
    with pytest.raises(NotFound, match="Unknown project"):
        await emit.emit(store, "plan_completed", "elsewhere", {"plan": "Add a file"})
    await emit.emit(store, "validation_requested", "app", {})
    [item_id] = await store.db.read(lambda tx: tx.execute("SELECT id FROM items").fetchone())
    monkeypatch.setenv("FOUNDRY_WORK_ITEM", item_id)

    for event_type, project, payload in (
        ("plan_completed", "app", {"plan": "Add a file"}),
        ("project_validation_completed", "app", ITERATE),
        ("maintenance_run_started", "system", {}),
    ):
        with pytest.raises(Refused, match="own agents"):
            await emit.emit(store, event_type, project, payload)


def test_a_command_says_that_it_does_not_act_on_the_host_in_the_environment(world):
    elsewhere = {"FOUNDRY_DAEMON_ADDR": "http://ops.invalid:50051"}

    told = world.foundry("status", "--json", env=elsewhere)

    assert told.json == []
    assert "FOUNDRY_DAEMON_ADDR names ops.invalid" in told.err
    assert world.foundry("status", "--addr", "http://127.0.0.1:50051", env=elsewhere).err == ""


@pytest.mark.parametrize(
    ("address", "host"),
    [
        ("", None),
        ("http://127.0.0.1:50051", None),
        (" LOCALHOST:50051 ", None),
        ("http://[::1]:50051", None),
        ("unix:/run/foundry.sock", None),
        (f"http://{socket.gethostname()}:50051", None),
        ("ops.invalid:50051", "ops.invalid"),
        ("https://192.0.2.7", "192.0.2.7"),
        ("http://[broken", "http://[broken"),
    ],
    ids=range(9),
)
def test_which_addresses_name_another_host(address, host):
    assert other_host(address) == host
