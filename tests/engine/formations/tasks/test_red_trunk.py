"""Work that a red trunk held up goes on by itself once trunk is green."""

import json

import pytest

from tests.support.buckets import statuses, write_units
from tests.support.campaigns import costs
from tests.support.repairs import by_attempt, on_review
from tests.support.waiting import until
from tests.support.world import COMPLETE, DEFECT, WRITES_A_FILE

GATE = {
    "name": "test",
    "command": "! grep -q broken state || { echo 'not ok 1 - the state is sound'; exit 1; }",
    "required": True,
}


@pytest.fixture
def repo(world):
    return world.project("app", {"state": "broken\n"}, gates=[GATE], repairs=2)


def held_up(world, *flags):
    item = world.task(*flags, code=None)
    assert item["land_blocked"] == "trunk_red"
    assert item["reason"].endswith("It is taken up again once main is green")
    world.quiet()
    return item["id"]


def taken_up(world, item):
    until(lambda: world.item(item).get("followed_by"), "it to be taken up")
    return world.finished(world.item(item)["followed_by"])


def run_engine(world):
    world.foundry("headless", "--until-idle")


def test_a_task_mends_trunk_with_repairs_and_the_waiting_work_lands(world, repo):
    first, second = held_up(world), held_up(world)
    assert f"Next:\n  foundry queue mend {first[:11]}" in world.foundry("queue", "show", first).out
    barrier = world.barrier()
    world.agent(by_attempt(f"{barrier}; echo still broken > state", "echo sound > state"))
    mend = world.foundry("queue", "mend", first, "--no-wait", "--json").json
    assert mend["objective"].startswith("Make test pass on main\n")
    assert "FAILED the state is sound" in mend["objective"]
    refused = world.foundry("queue", "mend", second, code=None)
    assert f"{mend['id']} is already mending the trunk of app" in refused.err
    barrier.open()

    for item in (first, second):
        linked = taken_up(world, item)
        assert (linked["state"], linked["taken_up"]) == ("landed", True)
        assert "operator_action" not in linked
        assert world.calls(linked["id"]) == ["review"]
        assert world.item(item)["state"] == "landed"
        assert f"{item}.txt" in repo.files()
    assert world.calls(mend["id"]) == ["execution", "execution", "review"]
    world.quiet()
    assert (repo.worktrees(), repo.branches()) == ([], ["main"])
    assert "a red trunk is holding up" in world.foundry("queue", "mend", first, code=None).err


def test_any_task_that_turns_the_gate_green_lands(world, repo):
    item = held_up(world)
    world.agent("echo sound > state")
    world.task()
    assert taken_up(world, item)["state"] == "landed"


def test_a_running_engine_sees_the_owners_commit_and_the_work_is_repaired(world, repo):
    item = held_up(world)
    world.agent("touch mended", on_review(DEFECT, COMPLETE))
    world.engine()
    repo.commit({"state": "sound\n"})
    linked = taken_up(world, item)
    assert world.calls(linked["id"]) == ["review", "execution", "review"]
    assert {"mended", f"{item}.txt"} <= set(repo.files())


def test_the_next_engine_sees_a_push_and_keeps_no_land(world, repo):
    item = held_up(world, "--no-land")
    repo.colleague().publish({"state": "sound\n"})
    run_engine(world)
    linked = taken_up(world, item)
    assert (linked["land_blocked"], world.calls(linked["id"])) == ("awaiting_owner", ["review"])


def test_a_trunk_that_stays_red_is_checked_once_for_each_commit(world, repo):
    item = held_up(world)
    run_engine(world)
    assert not world.events("trunk_check_requested")
    repo.commit({"other": ""})
    run_engine(world)
    run_engine(world)
    assert len(world.events("trunk_check_requested")) == 1
    assert (world.item(item).get("followed_by"), world.calls()) == (None, ["execution"])


def test_work_that_conflicts_with_the_cure_is_resolved(world, repo):
    world.agent("echo broken too > state")
    item = held_up(world)
    world.agent("grep -q '^<<<<<<< ' state && echo both > state")
    repo.commit({"state": "sound\n"})
    run_engine(world)
    assert (taken_up(world, item)["state"], repo.show("state")) == ("landed", "both")


def test_a_pause_holds_it_and_closed_work_stays_closed(world, repo):
    item, closed = held_up(world), held_up(world)
    world.foundry("queue", "close", closed, "--reason", "Not wanted")
    world.foundry("pacing", "pause", "--lane", "interactive")
    repo.commit({"state": "sound\n"})
    run_engine(world)
    assert world.calls() == ["execution"] * 2
    world.foundry("pacing", "resume", "--lane", "interactive")
    assert taken_up(world, item)["state"] == "landed"
    assert "followed_by" not in world.item(closed)


def test_it_has_only_what_is_left_of_the_items_cap(world, repo):
    world.home.pacing.write_text(json.dumps({"max_usd_per_item": 1}))
    world.agent(f"{costs(1)}; {WRITES_A_FILE}")
    item = held_up(world)
    repo.commit({"state": "sound\n"})
    run_engine(world)
    assert "item spend cap reached" in world.item(world.item(item)["followed_by"])["reason"]
    assert world.calls() == ["execution"]


def test_a_bucket_halts_and_its_unit_is_merged_once_its_branch_is_mended(world, repo):
    units = write_units(world.root / "units", 2)
    run = world.foundry(
        "bucket", "run", "app", "--units", units, "--repairs", "1", "--json", code=None
    ).json
    assert "UNIT-01 was held up" in run["halted"]
    assert (statuses(units), world.calls()) == (["blocked", "open"], ["execution"])

    item, trunk = run["units"][0]["item_id"], repo.tip()
    world.agent("echo sound > state")
    world.foundry("queue", "mend", item)
    assert taken_up(world, item)["state"] == "landed"
    assert (statuses(units), repo.tip()) == (["merged", "open"], trunk)
