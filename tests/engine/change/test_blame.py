"""A red gate is run again, and on trunk, before anyone is paid to repair it."""

import json
from datetime import timedelta

import pytest

from stores import times
from tests.support.repairs import by_attempt, colleague_writes
from tests.support.repo import GATE, gates_file
from tests.support.world import WRITES_A_FILE


def gate(command, name="check"):
    return {"name": name, "command": command, "required": True}


def in_turn(world, *codes):
    """A gate that exits with each of these in turn, and then with the last."""
    runs = world.root / "runs"
    cases = " ".join(f"{n}) exit {code} ;;" for n, code in enumerate(codes, start=1))
    count = f"echo x >> {runs}; case $(grep -c x {runs}) in"
    return gate(f"echo 'not ok 1 - adds up'; {count} {cases} *) exit {codes[-1]} ;; esac")


def logged(world, command="test ! -e broken"):
    return gate(f'basename "$PWD" >> {world.root}/runs; {command}')


def runs(world):
    return (world.root / "runs").read_text().split()


def on_base(world):
    return sum(name.endswith("-base") for name in runs(world))


def test_without_repairs_a_gate_runs_once_and_is_reviewed_red(world):
    world.project("app", {"broken": ""}, gates=[logged(world)])
    item = world.task(code=None)
    assert (item["state"], item.get("land_blocked"), len(runs(world))) == ("preserved", None, 1)
    assert world.calls() == ["execution", "review"]


def test_a_flaky_gate_lands_on_its_second_green_and_everyone_is_told(world):
    repo = world.project("app", gates=[in_turn(world, 1, 0)], repairs=2)
    item = world.task()
    assert (item["landed_commit"], len(runs(world))) == (repo.tip(), 3)
    assert world.calls() == ["execution", "review"]
    assert item["reason"].endswith("flaky gate: check")
    told = world.prompt(item["id"], "review")
    assert "`) is flaky. It passed on the same tree, but another run failed:" in told
    assert "exited 0" not in told
    shown = world.foundry("queue", "show", item["id"]).out
    assert "flaky: it failed, then passed twice" in shown
    [event] = world.events("gate_flaked")
    assert (event["payload"]["gate"], event["payload"]["tests"]) == ("check", ["adds up"])


def test_red_green_red_waits_for_the_owner_who_can_land_it(world):
    world.project("app", gates=[in_turn(world, 1, 0, 1, 0)], repairs=2)
    item = world.task(code=None)
    assert (item["state"], item["land_blocked"]) == ("preserved", "gate_flaky")
    assert (world.calls(), len(world.events("gate_flaked"))) == (["execution"], 1)
    world.foundry("queue", "land", item["id"])


def test_a_gate_that_the_change_broke_is_repaired_and_trunk_is_tried_once(world):
    command = "test -e built && test -e ready && test -e .env && test ! -e broken"
    gates = [gate("touch built", "build"), logged(world, command)]
    options = {"setup_command": "touch ready", "copy": [".env"], "repairs": 2}
    repo = world.project("app", {".gitignore": ".env\nbuilt\n"}, gates=gates, **options)
    repo.write({".env": ""})
    world.agent(by_attempt("touch broken", "echo again > broken", f"rm broken; {WRITES_A_FILE}"))
    world.task()
    assert world.calls() == ["execution"] * 3 + ["review"]
    assert (on_base(world), repo.worktrees()) == (1, [])


def test_a_setup_command_that_installs_a_hook_raises_no_alarm_on_trunk(world):
    hooks = '"$(git rev-parse --git-common-dir)/hooks"'
    install = f'mkdir -p {hooks}; echo "# $PWD" > {hooks}/pre-commit'
    world.project("app", setup_command=install, repairs=1)
    world.agent(by_attempt("touch broken", f"rm broken; {WRITES_A_FILE}"))
    assert world.task()["state"] == "landed"


def test_a_red_trunk_pays_for_no_repair_and_no_review_and_is_remembered(world):
    repo = world.project("app", {"broken": ""}, gates=[logged(world)], repairs=2)
    first, second = world.task(code=None), world.task(code=None)
    for item in (first, second):
        assert (item["state"], item["land_blocked"]) == ("preserved", "trunk_red")
        assert "verdict" not in item
        assert f"check fails on main too ({repo.tip()[:12]})" in item["reason"]
        assert f"{item['id']}.txt" in repo.files(item["preservation_ref"])
    assert (world.calls(), on_base(world), repo.worktrees()) == (["execution"] * 2, 2, [])
    [expiry] = world.query("SELECT expires_at FROM gate_outcomes")
    assert expiry <= (times.now() + timedelta(hours=1)).timestamp()


def test_one_flaky_red_on_trunk_excuses_nothing_and_is_not_remembered(world):
    world.project("app", gates=[in_turn(world, 1, 1, 1, 0)], repairs=1)
    world.agent("echo $FOUNDRY_ATTEMPT > file")
    world.task()
    assert world.calls() == ["execution", "execution", "review"]
    assert world.query("SELECT command FROM gate_outcomes") == []


def test_a_gate_that_the_change_adds_is_not_trunks_fault(world):
    world.project("app", repairs=1)
    [(name, text)] = gates_file(GATE, gate("test -e new", "new")).items()
    world.agent(by_attempt(f"echo '{json.dumps(json.loads(text))}' > {name}", "touch new"))
    world.task()
    assert world.calls() == ["execution", "execution", "review"]


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("no-such-tool", "its command cannot be run, on trunk either"),
        ("echo 'cp: out: No space left on device' >&2; exit 1", "the disk is full"),
        ("kill -9 $PPID", "its process was lost"),
    ],
)
def test_a_fault_of_the_environment_is_never_repaired(world, command, said):
    world.project("app", gates=[gate(command)], repairs=2)
    item = world.task(code=None)
    assert (item["land_blocked"], world.calls()) == ("environment_fault", ["execution"])
    assert said in item["reason"]


def test_a_command_that_the_change_removed_is_repaired(world):
    world.project("app", {"check.sh": "true"}, gates=[gate("sh check.sh || exit 127")], repairs=1)
    world.agent(by_attempt("rm check.sh", f"echo true > check.sh; {WRITES_A_FILE}"))
    assert world.task()["state"] == "landed"


def test_a_trunk_that_went_red_meanwhile_is_found_out_after_the_rebase(world):
    repo = world.project("app", repairs=2, push=True)
    world.agent(f"{WRITES_A_FILE}; {colleague_writes(repo, 'broken', 'yes')}")
    item = world.task(code=None)
    assert (item["land_blocked"], world.calls()) == ("trunk_red", ["execution", "review"])
    assert item["red_trunk"] == repo.origin.tip()


def test_a_flake_in_the_merge_queue_sends_nothing_back(world):
    repo = world.project("app", gates=[in_turn(world, 0, 1, 0)], repairs=2, parallel=2, push=True)
    world.agent(f"{WRITES_A_FILE}; {colleague_writes(repo, 'other', 'yes')}")
    assert world.task()["reason"].endswith("flaky gate: check")
    assert (world.calls(), len(runs(world))) == (["execution", "review"], 4)


def test_the_reviewer_is_told_of_a_repair_that_deleted_the_failing_test(world):
    failing = "echo 'FAILED test_cart.py::test_total - assert 4 == 3'; exit 1"
    command = f"if test -e broken && test -e test_cart.py; then {failing}; fi"
    files = {"test_cart.py": "def test_total():\n    assert total() == 3\n"}
    world.project("app", files, gates=[gate(command)], repairs=1)
    world.agent(by_attempt("touch broken", "rm test_cart.py"))
    told = "test_cart.py, which held the failing test_total, was deleted"
    assert told in world.prompt(world.task("--no-land", code=None)["id"], "review")

    world.agent("touch broken")
    red = world.task("--repairs", "0", code=None)["id"]
    world.agent("rm test_cart.py")
    resumed = world.foundry("queue", "resume", red, "--json").json["id"]
    assert told in world.prompt(resumed, "review")


def test_stopping_an_item_while_trunk_is_tried_leaves_no_worktree(world):
    barrier = world.barrier()
    command = f'case "$PWD" in *-base) {barrier} ;; esac; false'
    repo = world.project("app", gates=[gate(command)], repairs=1)
    item = world.submit()
    barrier.wait()
    world.foundry("queue", "stop", item)
    assert world.finished(item)["state"] == "cancelled"
    assert repo.worktrees() == []
