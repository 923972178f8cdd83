"""Tasks that the release began."""

import signal

import pytest

from tests.support.campaigns import in_turn
from tests.support.world import COMPLETE, QUESTION
from tests.upgrade.upgrading import APPROVES, MAKES_A_FILE

pytestmark = pytest.mark.upgrade

ONCE_EACH = ["execution", "review"]


def submit(upgrade, *flags):
    return upgrade.release("task", "app", "Add a file", *flags)["id"]


def test_queued_and_not_started(upgrade):
    item = submit(upgrade)

    upgrade.finish()

    upgrade.check_landed(item)
    upgrade.check(agents=ONCE_EACH, gate_runs=1)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM], ids=["killed", "asked"])
def test_mid_agent(upgrade, world, how):
    world.agent(f"echo before >> made; {upgrade.barrier}; {MAKES_A_FILE}")
    item = submit(upgrade)
    upgrade.release_stops_at_barrier(how)

    upgrade.finish()

    upgrade.check_landed(item, made="before\nonce")
    upgrade.check(agents=ONCE_EACH, gate_runs=1)


def test_an_agent_that_ends_between_the_two_engines(upgrade, world):
    world.agent(f"{upgrade.barrier}; {MAKES_A_FILE}")
    item = submit(upgrade)
    upgrade.release_stops_at_barrier()
    upgrade.barrier.open()
    world.quiet()

    upgrade.finish()

    upgrade.check_landed(item)
    upgrade.check(agents=ONCE_EACH, gate_runs=1)


def test_mid_gate(upgrade):
    upgrade.in_gate(str(upgrade.barrier))
    item = submit(upgrade)
    upgrade.release_stops_at_barrier()

    upgrade.finish()

    upgrade.check_landed(item)
    upgrade.check(agents=ONCE_EACH, gate_runs=1)


def test_mid_review(upgrade, world):
    world.agent(review=f"{upgrade.barrier}; {APPROVES}")
    item = submit(upgrade)
    upgrade.release_stops_at_barrier()

    upgrade.finish()

    upgrade.check_landed(item)
    upgrade.check(agents=ONCE_EACH, gate_runs=1)


@pytest.mark.parametrize(
    "point", ["git push: before", "git push: during", "git merge: before", "git merge: after"]
)
def test_mid_landing(upgrade, point):
    item = submit(upgrade)
    upgrade.release_dies_at(f"Finalize Task/land-0/{point} #1")

    upgrade.finish()

    upgrade.check_landed(item)
    upgrade.check(agents=ONCE_EACH, gate_runs=1)


def test_mid_gate_after_a_rebase(upgrade, repo):
    upgrade.in_gate(f"if [ -e theirs ]; then {upgrade.barrier}; fi")
    item = submit(upgrade)
    upgrade.release_dies_at("Review Task/commit: after #1")
    repo.colleague().publish({"theirs": "Meanwhile\n"})
    upgrade.release_stops_at_barrier()

    upgrade.finish()

    upgrade.check_landed(item, commits=3)
    upgrade.check(agents=ONCE_EACH, gate_runs=2)


def test_at_a_question(upgrade, world):
    world.agent(review=in_turn(QUESTION, COMPLETE))
    asked = submit(upgrade)
    upgrade.release_runs_until_idle()
    assert world.foundry("queue", "show", asked, "--json").json["options"] == QUESTION["options"]

    item = world.foundry("queue", "decide", asked, "--decision", "Keep it", "--json").json["id"]

    assert "Keep it" in world.prompt(item)
    upgrade.check_landed(item, made="once\nonce", follows=asked)
    upgrade.check(agents=ONCE_EACH * 2, gate_runs=2)


def test_the_owners_landing_mid_gate(upgrade):
    held = submit(upgrade, "--no-land")
    upgrade.release_runs_until_idle()
    upgrade.in_gate(str(upgrade.barrier))
    item = upgrade.release("queue", "land", held)["id"]
    upgrade.release_stops_at_barrier()

    upgrade.finish()

    upgrade.check_landed(item)
    upgrade.check(agents=ONCE_EACH, gate_runs=2)


def test_a_pull_request_that_is_still_open_is_followed(upgrade, world, repo, github):
    world.register("app", landing="pr")
    item = submit(upgrade)
    upgrade.release_runs_until_idle()
    branch = github["pulls"][0]["headRefName"]
    opened_at = repo.origin.tip(branch)
    github.workflow_run(branch, "failure", log="expected twice")

    upgrade.finish()
    assert (world.item(item)["attention"], world.calls()) == ("the check build failed", ONCE_EACH)
    world.foundry("--offline", "queue", "resume", item, "--no-wait")
    upgrade.finish()

    assert "expected twice" in world.prompt(item)
    assert (repo.origin.show("made", branch), repo.origin.tip(f"{branch}^")) == (
        "once\nonce",
        opened_at,
    )
    assert len(github["pulls"][0]["comments"]) == 1


def test_waiting_on_a_pull_request(upgrade, world, repo, github):
    world.register("app", landing="pr")
    item = submit(upgrade)
    upgrade.release_runs_until_idle()
    assert world.item(item)["reason"].startswith("awaiting merge")
    merged = github.merge()

    upgrade.finish()

    assert (world.item(item)["state"], world.item(item)["landed_commit"]) == ("landed", merged)
    assert (repo.origin.show("made"), repo.origin.branches()) == ("once", ["main"])
    with github.state() as state:
        assert state["calls"].count("pr create") == 1
    upgrade.check(agents=ONCE_EACH, gate_runs=1)
