"""What the command line says about a merge queue that a real engine is running."""

import re

from tests.support.merge_queue import Changes
from tests.support.repairs import by_attempt
from tests.support.waiting import until

NOT_A_WITH_B = "test ! -e a.txt -o ! -e b.txt"


def printed(world, *args):
    return re.sub(" +", " ", world.foundry(*args).out)


def test_the_order_what_each_is_gated_on_and_who_fell_out(world):
    changes = Changes(world, NOT_A_WITH_B)
    clashing = {name: f"touch {name}.txt; echo {name} > same" for name in "ac"}
    changes.line_up("abcde", **clashing)
    ids = changes.ids
    changes.let_gate_finish("ab")
    changes.wait_for_gates("ade")
    world.foundry("queue", "stop", ids["d"])
    changes.wait_for_gates("ae")

    for command in (["queue"], ["queue", "show", ids["c"]]):
        assert (
            "Merge queue of app\n"
            f" #1 {ids['a'][:11]} Change a gating on trunk\n"
            f" #2 {ids['b'][:11]} Change b failed on trunk + Change a: it fails check\n"
            f" #3 {ids['c'][:11]} Change c failed on trunk + Change a: it conflicts in same\n"
            f" #4 {ids['e'][:11]} Change e gating on trunk + Change a\n"
            f" out {ids['d'][:11]} Change d cancelled: stopped by operator"
        ) in printed(world, *command)
    listed, shown = (world.foundry("queue", *it, "--json").json for it in ([], ["show", ids["c"]]))
    [queue] = listed["merge_queues"]
    assert shown["merge_queues"] == [queue]
    assert queue["entries"][3] == {
        "id": ids["e"],
        "objective": "Change e",
        "position": 4,
        "state": "gating",
        "gated_on": [{"id": ids["a"], "objective": "Change a"}],
    }
    assert shown["overlaps"] == [{"id": ids["a"], "objective": "Change a", "paths": ["same"]}]
    assert {it["id"] for it in listed["items"] if "overlaps" in it} == {ids["a"], ids["c"]}
    assert (
        "0 of 8 running on this host; one item per repository, but 8 in app\n"
        "In a merge queue, and holding no slot: 4\n"
    ) in printed(world, "pacing", "show")

    changes.let_gate_finish("a")
    world.finished(ids["c"])
    assert re.search(
        r"#1 \S+ Change e gating on trunk\n.*stopped.*\n.*Change b preserved: .*fails check\n"
        r".*Change c preserved: .*conflicts in same\n",
        printed(world, "queue"),
    )
    changes.finish()
    assert "merge_queues" not in world.foundry("queue", "--json").json


def test_a_repair_waits_out_a_drain_and_shows_as_having_fallen_out(world):
    changes = Changes(world, NOT_A_WITH_B, repairs=1)
    changes.line_up("abc", b=by_attempt("touch b.txt", "mv b.txt e.txt"))
    world.foundry("pacing", "pause")
    for key in ("a", "ab"):
        changes.let_gate_finish(key)
    until(lambda: world.item(changes.ids["b"])["reason"] == "lane paused")
    assert re.search("out .* Change b being repaired: .*it fails check", printed(world, "queue"))

    changes.let_gate_finish()
    world.foundry("pacing", "drain")
    assert (changes.landed(), world.calls(changes.ids["b"])) == ("ac", ["execution", "review"])

    world.foundry("pacing", "resume")
    changes.finish()
    assert changes.landed() == "acb"


def test_landing_several_says_which_is_which_and_that_each_joined_the_queue(world):
    world.project("app", parallel=2, landing="ask")
    ids = [world.task(objective=f"Add file {number}", code=3)["id"] for number in (1, 2)]

    said = printed(world, "queue", "land", *ids)

    told = re.findall(r"(?m)^(Add file \d) wi_|^ (joined the merge queue) as #[12]$", said)
    joined = "joined the merge queue"
    assert ["".join(it) for it in told] == ["Add file 1", joined, "Add file 2", joined]
