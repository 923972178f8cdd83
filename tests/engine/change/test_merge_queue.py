"""Approved changes are gated side by side on those ahead of them, and land in order."""

import random

import pytest

from tests.support.merge_queue import Changes
from tests.support.repairs import by_attempt
from tests.support.waiting import until

NOT_A_WITH_B = "test ! -e a.txt -o ! -e b.txt"


def test_each_is_gated_on_those_ahead_at_the_same_time_and_once(world):
    changes = Changes(world, push=True)
    changes.line_up("cab")
    changes.wait_for_gates("c", "ac", "abc")
    changes.let_gate_finish("abc")
    until(lambda: changes.state_in_queue("b") == "passed")
    assert changes.landed() == ""

    changes.finish()

    assert (changes.landed(), sorted(changes.gate_runs())) == ("cab", ["abc", "ac", "c"])
    assert changes.repo.origin.tip() != changes.repo.tip()  # The owner's commit is theirs to push.


def test_of_two_that_are_green_apart_and_red_together_one_lands(world):
    changes = Changes(world, NOT_A_WITH_B)
    changes.line_up("abc")
    changes.let_gate_finish("ab")
    changes.wait_for_gates("ac")  # The one behind goes on without it.
    assert (changes.state_in_queue("b"), world.item(changes.ids["b"])["state"]) == (
        "failed",
        "running",
    )

    ended = changes.finish()

    assert changes.landed() == "ac"
    assert (ended["b"]["state"], ended["b"]["land_blocked"]) == (
        "preserved",
        "trunk_moved_gates_failed",
    )


def test_a_failure_is_not_blamed_on_a_change_when_the_one_ahead_never_lands(world):
    changes = Changes(world, NOT_A_WITH_B)
    changes.line_up("ab")
    changes.let_gate_finish("ab")
    until(lambda: changes.state_in_queue("b") == "failed")

    world.foundry("queue", "stop", changes.ids["a"])
    ended = changes.finish()

    assert (changes.landed(), ended["a"]["state"]) == ("b", "cancelled")
    assert "a.txt" in changes.repo.files(ended["a"]["preservation_ref"])


@pytest.mark.parametrize("repairs", [0, 1])
def test_a_conflict_leaves_for_the_owner_or_for_a_repair(world, repairs):
    changes = Changes(world, repairs=repairs)
    resolves = by_attempt("touch b.txt; echo b > same", "grep -q '^<<<' same && echo ab > same")
    changes.line_up("abc", a="touch a.txt; echo a > same", b=resolves)
    changes.wait_for_gates("a", "ac")

    ended = changes.finish()

    if repairs:
        assert (changes.landed(), changes.repo.show("same")) == ("acb", "ab")
        assert world.calls(changes.ids["b"]) == ["execution", "review"] * 2
    else:
        assert (changes.landed(), ended["b"]["land_blocked"]) == ("ac", "trunk_moved_conflict")


def test_waiting_holds_no_slot_and_a_repair_takes_one_again(world):
    changes = Changes(world, NOT_A_WITH_B, max_running=2, parallel=2, repairs=1)
    changes.line_up("ab", b=by_attempt("touch b.txt", "mv b.txt e.txt"))
    changes.submit("cd")
    for name in "cd":
        changes.let_gate_finish(name)
    until(lambda: all("review" in world.calls(changes.ids[name]) for name in "cd"))

    changes.let_gate_finish()
    until(lambda: "repository busy: 2/2" in world.item(changes.ids["b"])["reason"])
    assert world.calls(changes.ids["b"]) == ["execution", "review"]

    changes.finish()
    assert sorted(changes.landed()) == list("abcd")


@pytest.mark.parametrize("where", ["here", "on origin"])
def test_someone_elses_commit_rebuilds_the_queue(world, where):
    changes = Changes(world, push=True)
    changes.line_up("ab")
    changes.wait_for_gates("a", "ab")
    changes.repo.git("push", "-q", "origin", "main")
    if where == "here":
        changes.repo.commit({"z.txt": ""})
    else:
        changes.repo.colleague().publish({"z.txt": ""})

    changes.finish()

    assert (changes.landed(), changes.gate_runs()[-1][-1]) == ("ab", "z")
    assert (changes.repo.origin.tip() == changes.repo.tip()) == (where == "on origin")


def test_a_tree_that_has_passed_is_not_gated_again(world):
    changes = Changes(world)
    changes.line_up("a")
    changes.wait_for_gates("a")
    changes.repo.git("commit", "-q", "--allow-empty", "-m", "Nothing")

    changes.finish()

    assert (changes.landed(), changes.gate_runs()) == ("a", ["a"])


def test_a_dependency_that_a_change_ahead_adds_is_installed_for_those_behind(world):
    install = "cp requirements.txt installed || touch installed"
    passes = "test ! -e a.txt || grep -q six installed"
    changes = Changes(world, passes, setup_command=install)
    changes.line_up("ab", a=f"touch a.txt; echo six > requirements.txt; {install}")

    changes.finish()

    assert (changes.landed(), "installed" in changes.repo.files()) == ("ab", False)


def test_waiting_uses_up_no_rebases(world):
    changes = Changes(world)
    changes.line_up("abcde")
    for name, rest in (("a", "bcde"), ("b", "cde"), ("c", "de"), ("d", "e")):
        world.foundry("queue", "stop", changes.ids[name])
        changes.wait_for_gates(rest)

    changes.finish()

    assert changes.landed() == "e"
    world.quiet()  # The gates that were given up have been ended.


def test_with_no_parallel_key_tasks_take_turns_and_there_is_no_queue(world):
    changes = Changes(world, parallel=None)
    changes.submit("ab")
    reason = f"repository busy: {changes.ids['a']}"
    until(lambda: world.item(changes.ids["b"])["reason"] == reason)

    changes.finish()

    assert (changes.landed(), world.events("merge_queue_joined")) == ("ab", [])


@pytest.mark.parametrize("seed", range(3))
def test_in_any_order_only_trees_that_passed_land_and_every_change_ends(world, seed):
    chance, names = random.Random(seed), list("abcde")
    chance.shuffle(names)
    changes = Changes(world, NOT_A_WITH_B)
    clashing = {name: f"touch {name}.txt; echo {name} > same" for name in chance.sample(names, 2)}
    changes.line_up(names, **clashing)
    for number in range(4):
        match chance.choice(["stop", "commit", "gate", "gate"]):
            case "stop":
                world.foundry("queue", "stop", changes.ids[chance.choice(names)], code=None)
            case "commit":
                changes.repo.commit({"owner": str(number + 2)})
            case "gate":
                changes.let_gate_finish(chance.choice(until(changes.gate_runs)))

    ended = changes.finish()

    assert {item["state"] for item in ended.values()} <= {"landed", "preserved", "cancelled"}
    assert list(changes.landed()) == [it for it in names if ended[it]["state"] == "landed"]
    assert all("preservation_ref" in it for it in ended.values() if it["state"] != "landed")
