"""`foundry setup`: from a repository to ready."""

import json
import os
import pty
import signal
import subprocess

import pytest

from stores.formats import limits
from stores.settings.sentinels import Sentinels
from tests.support.repo import GATE, Repo, gates_file
from tests.support.waiting import until

GATES = ".hone-gates.json"
PAID = ["daily-commit-digest", "ops-digest"]
RED = {"name": "lint", "command": "echo 'line 3 is too long'; false", "required": True}


@pytest.fixture(autouse=True)
def scripted_by_default(world, monkeypatch):
    monkeypatch.setenv("FOUNDRY_AGENT_PROVIDER", "scripted")
    world.agent(gates={"gates": [GATE]})


def set_up(world, repo, *args, code=0):
    return world.foundry("setup", repo.path, "--yes", "--json", *args, code=code).json


def faults(report):
    found = [check for check in report["checks"] if check["status"] != "ok"]
    return " ".join(f"{check['detail']} {check.get('fix', '')}" for check in found)


def switched_off(world):
    known = Sentinels.model_validate_json(limits.read_text(world.home.sentinels) or "{}").seeded()
    return [sentinel.name for sentinel in known.sentinels if not sentinel.enabled]


def entry(world):
    [only] = json.loads(world.home.registry.read_text())["projects"]
    return only


def test_from_inside_a_repository_to_a_landed_task_and_a_repeat_changes_nothing(world):
    files = {"package.json": "{}", ".gitignore": "node_modules", "src/a.js": "1"}
    repo = world.repository("app", files, gates=())
    repo.git("remote", "rename", "origin", "forge")
    repo.write({"src/a.js": "2"})
    repo.git("add", "src/a.js")
    gate = GATE | {"command": "test -d node_modules"}
    world.agent(gates={"gates": [gate], "setup_command": "mkdir -p node_modules"})

    shown = world.foundry("setup", "--yes", "--agent", "scripted", cwd=repo.path / "src").out

    expected = {"repairs": 2, "warm": ["node_modules"], "remote": "forge", "agent": "scripted"}
    assert entry(world).items() >= (expected | {"setup_command": "mkdir -p node_modules"}).items()
    assert (json.loads(repo.show(GATES))["gates"], repo.status()) == ([gate], "M  src/a.js")
    assert "set to 2" in shown
    assert "Nothing is pushed." in shown
    assert shown.splitlines()[-1].startswith("  foundry task app ")

    def state():
        settings = [(it, it.stat().st_mtime_ns) for it in sorted(world.home.root.glob("*.json"))]
        return settings, repo.tip(), repo.status(), world.query("SELECT id FROM items")

    before = state()
    again = set_up(world, repo, "--agent", "scripted")
    assert (again["ready"], again["written"], state()) == (True, {}, before)
    assert world.task()["state"] == "landed"


def test_a_registered_project_gains_only_the_keys_that_it_lacks(world):
    files = {"package.json": "{}", ".gitignore": "node_modules"}
    repo = world.project("app", files, landing="ask", team="payments")
    world.foundry("registry", "edit", "app", "--repairs", 0, "--parallel", 1, "--warm", "")
    before, tip = entry(world), repo.tip()
    written = set_up(world, repo)["written"]
    assert not {"repairs", "parallel", "warm", "setup_command"} & written.keys()
    assert entry(world).items() >= (before | {"remote": "origin", "repairs": 0}).items()
    assert (repo.tip(), world.calls()) == (tip, [])


def test_with_no_terminal_and_no_yes_nothing_is_written(world):
    repo = world.repository("app", gates=())
    refusal = world.foundry("setup", repo.path, "--agent", "scripted", stdin="y\n" * 9, code=1)
    assert refusal.out.endswith(f"foundry setup {repo.path} --agent scripted --yes\n")
    assert not world.home.registry.exists()
    world.register("app", path=str(repo.path), branch="main")
    before = world.home.registry.read_bytes()
    world.foundry("setup", repo.path, code=1)
    assert (world.home.registry.read_bytes(), repo.status(), world.calls()) == (before, "", [])


def test_at_a_terminal_each_answer_counts(world):
    repo = world.repository("app", gates=())
    world.with_built_in_sentinels()
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"y\nn\ny\ny\nn\n")
    argv = [*world.command, "setup", repo.path]
    done = subprocess.run(argv, stdin=terminal, capture_output=True, text=True)
    os.close(keyboard)
    os.close(terminal)
    assert "Commit .hone-gates.json to main?" in done.stderr
    assert (done.returncode, entry(world)["repairs"], repo.status()) == (1, 2, f"?? {GATES}")
    assert not world.home.pacing.exists()
    assert switched_off(world) == PAID


def test_the_scheduled_spend_is_named_and_can_be_declined(world, repo):
    world.with_built_in_sentinels()
    [named] = [it for it in set_up(world, repo)["checks"] if it["subject"] == "schedule"]
    assert all(words in named["detail"] for words in (*PAID, "0 */3 * * *", "$50.00 a day"))
    assert switched_off(world) == []
    set_up(world, repo, "--no-scheduled-spend")
    assert switched_off(world) == PAID


def test_the_command_to_try_next_still_declines_the_spend(world):
    repo = world.repository("app")
    refusal = world.foundry("setup", repo.path, "--no-scheduled-spend", "--json", code=1).json
    assert refusal["next_command"] == f"foundry setup {repo.path} --no-scheduled-spend --yes"


@pytest.mark.parametrize(("chosen", "expected"), [({}, 3), ({"max_running": 2}, 2)])
def test_yes_raises_the_hosts_limit_unless_the_owner_chose_it(world, repo, chosen, expected):
    world.home.pacing.write_text(json.dumps(chosen))
    report = set_up(world, repo)
    assert entry(world)["parallel"] == 3
    assert json.loads(world.home.pacing.read_text())["max_running"] == expected
    assert ("a tighter limit than parallel 3" in faults(report)) is bool(chosen)


def test_a_killed_setup_is_taken_up_without_paying_again(world):
    repo, trial = world.repository("app", gates=()), world.barrier()
    world.agent(gates={"gates": [GATE | {"command": trial.outside_a_sandbox}]})
    first = world.spawn("setup", repo.path, "--yes")
    trial.wait()
    first.send_signal(signal.SIGKILL)
    second = world.spawn("setup", repo.path, "--yes")
    until(lambda: "Trying gates" in second.log.read_text())
    trial.open()
    assert (second.wait(), GATES in repo.files(), world.calls()) == (0, True, ["gates"])


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        ({"gates": []}, "none were found"),
        ({"gates": [RED]}, "red on main: lint, so .hone-gates.json was not written"),
        ({"gates": [GATE], "setup_command": "echo no network; false"}, "no network"),
    ],
)
def test_without_a_green_gate_it_is_not_ready_and_leaves_nothing_behind(world, answer, said):
    repo = world.repository("app", gates=())
    world.agent(gates=answer)
    report = set_up(world, repo, code=1)
    assert said in faults(report)
    assert report["unattended"][0].startswith("Tasks wait for you to land them")
    assert (repo.subjects(), repo.status()) == (["Start"], "")
    assert "setup_command" not in entry(world)
    assert world.query("SELECT id FROM items WHERE section = 'open'") == []


def test_a_red_gate_among_green_ones_is_not_required(world):
    repo = world.repository("app", gates=())
    world.agent(gates={"gates": [GATE, RED]})
    assert "written as not required: lint" in faults(set_up(world, repo))
    assert json.loads(repo.show(GATES))["gates"] == [GATE, RED | {"required": False}]


def test_the_owners_red_gates_stay_red_until_trunk_is_mended(world):
    repo = world.repository("app", {"broken": ""})
    for _ in range(2):
        assert "red on main: check" in faults(set_up(world, repo, code=1))
    repo.git("rm", "broken")
    repo.git("commit", "--message=Mend")
    assert set_up(world, repo)["ready"]


@pytest.mark.parametrize("proposed", [False, True], ids=["the owner's", "beside a green one"])
def test_gates_that_fail_in_a_bare_checkout_are_tried_with_dependencies(
    world, monkeypatch, proposed
):
    npm = Repo(world.root / "bin")
    npm.write({"npm": '#!/bin/sh\n[ "$1" = ci ] && mkdir node_modules\n'})
    (npm.path / "npm").chmod(0o755)
    monkeypatch.setenv("PATH", str(npm.path), prepend=os.pathsep)
    files = {"package.json": "{}", "package-lock.json": "{}"}
    gates = [GATE, {"name": "test", "command": "test -d node_modules", "required": True}]
    world.agent(gates={"gates": gates})
    repo = world.repository("app", files, gates=() if proposed else gates)
    assert set_up(world, repo)["written"]["setup_command"] == "npm ci"
    assert json.loads(repo.show(GATES))["gates"] == gates


def test_a_missing_agent_and_charter_are_named_and_gates_come_from_convention(world):
    world.providers(gone={"command": [str(world.root / "nowhere")]})
    repo = world.repository("app", {"Makefile": "test:\n\ttrue\n", "README.md": "App"}, gates=())
    report = set_up(world, repo, "--agent", "gone", code=1)
    assert "was not found" in faults(report)
    assert "without a charter" in faults(report)
    assert "make test" in repo.show(GATES)


def test_an_uncommitted_file_is_committed_as_it_is_once_trunk_is_checked_out_and_level(world):
    repo = world.repository("app", gates=())
    repo.colleague().publish({"theirs.txt": "1"})
    repo.git("switch", "--create", "feature")
    repo.write(gates_file(GATE))
    assert "git switch main" in faults(set_up(world, repo, code=1))
    repo.git("switch", "main")
    assert "behind origin/main" in faults(set_up(world, repo, code=1))
    repo.git("merge", "--ff-only", "origin/main")
    set_up(world, repo)
    assert (repo.show(GATES), world.calls()) == (gates_file(GATE)[GATES], [])


def test_a_paused_queue_is_reported_rather_than_waited_for(world, repo):
    world.foundry("pacing", "pause")
    assert "foundry pacing resume" in faults(set_up(world, repo, code=1))


def test_what_cannot_be_registered_is_refused(world, repo):
    assert "does not exist" in world.foundry("setup", repo.path / "typo", "-y", code=1).err
    assert "not a Git repository" in world.foundry("setup", world.scripts, "-y", code=1).err
    namesake = world.repository("other/app")
    assert "Choose another --name" in world.foundry("setup", namesake.path, "-y", code=1).err
    assert set_up(world, namesake, "--name", "app2")["project"]["name"] == "app2"


def test_a_linked_worktree_stands_for_its_checkout(world, repo):
    repo.git("worktree", "add", world.root / "side")
    assert set_up(world, Repo(world.root / "side"))["project"]["name"] == "app"
