"""What lands is the tree that passed the gates."""

import json
from pathlib import Path

import pytest

from engine.formations.checks.gate_proposal.conventions import by_convention
from tests.support.repo import GATE, gates_file

FORMAT = {
    "name": "format",
    "command": "mkdir -p .cache; touch .cache/$$; ! grep -q messy code.txt",
    "required": True,
    "fix_command": "touch .cache/fix; echo tidy > code.txt; echo made > generated.txt",
}


def test_leftovers_do_not_land_and_a_fix_commands_edits_do(world):
    litter = {
        "name": "test",
        "command": "echo x > report.xml; echo x >> README.md",
        "required": True,
    }
    same_tree = {"name": "same tree", "command": "git diff --quiet", "required": True}
    repo = world.project("app", gates=[FORMAT, litter, same_tree])
    before, readme = repo.files(), repo.show("README.md")
    world.agent("echo messy > code.txt", 'test ! -e report.xml && echo \'{"verdict":"complete"}\'')

    item = world.task()

    assert repo.files() - before == {"code.txt", "generated.txt"}
    assert (repo.show("code.txt"), repo.show("README.md")) == ("tidy", readme)
    assert repo.subjects() == ["Add a file", "Start"]
    assert item["gate_results"][0]["fix_applied"]
    assert "+tidy" in world.prompt(item["id"], "review")


def test_a_fix_that_breaks_an_earlier_gate_lands_nothing(world):
    repo = world.project("app", gates=[GATE, FORMAT | {"fix_command": "rm code.txt; touch broken"}])
    world.agent("echo messy > code.txt")
    assert world.task(code=3)["reason"] == "required gate failed: check"
    assert repo.subjects() == ["Start"]


@pytest.mark.parametrize(
    "sabotage",
    [
        "rm .hone-gates.json",
        f"echo '{json.dumps({'gates': [GATE | {'required': False}]})}' > .hone-gates.json",
        f"echo '{json.dumps({'gates': [GATE | {'command': 'true'}]})}' > .hone-gates.json",
    ],
    ids=["deleted", "made optional", "made trivial"],
)
def test_trunks_required_gate_still_runs_and_blocks(world, repo, sabotage):
    world.agent(f"touch broken; {sabotage}")
    item = world.task(code=3)
    assert item["reason"].startswith("required gate failed: check")
    assert repo.subjects() == ["Start"]


@pytest.mark.parametrize(("gates", "blocked"), [([], "gates_weakened"), ([GATE, FORMAT], None)])
def test_dropping_a_gate_is_left_to_the_owner_and_adding_one_is_not(world, repo, gates, blocked):
    (world.root / "gates").write_text(json.dumps({"gates": gates}))
    world.agent(f"cp {world.root}/gates .hone-gates.json")
    assert world.task(code=3 if blocked else 0).get("land_blocked") == blocked


def test_a_change_that_breaks_the_gates_file_does_not_land(world, repo):
    world.agent("echo '{\"gates\": [,]}' > .hone-gates.json")
    assert world.task(code=3)["reason"] == "required gate failed: .hone-gates.json"


@pytest.mark.parametrize("gates", [(), [GATE | {"required": False}]], ids=["none", "advisory"])
def test_without_a_required_gate_on_trunk_nothing_lands_unasked(world, gates):
    repo = world.project("app", gates=gates)
    world.agent(f"echo '{json.dumps({'gates': [GATE]})}' > .hone-gates.json")
    item = world.task(code=3)
    assert (item["state"], item["land_blocked"]) == ("preserved", "no_required_gate")
    assert repo.subjects() == ["Start"]
    assert world.foundry("queue", "land", item["id"], "--json").json["landed_commit"] == repo.tip()


def test_a_gate_that_hangs_times_out(world):
    world.project("app", gates=[GATE | {"command": "echo began; sleep 1000", "timeout": 1}])
    [result] = world.task(code=3)["gate_results"]
    assert result["output"] == "began\n--- the command timed out after 1 s ---"
    world.quiet()


def test_validate_reports_each_project_and_changes_none(world):
    green = world.project(
        "green",
        {"code.txt": "messy"},
        gates=[FORMAT, GATE | {"command": "false", "required": False}],
    )
    world.project("red", gates=[GATE | {"command": "echo 'test_add failed'; exit 4"}])
    world.project("skipped", gates=[GATE | {"command": "false"}], skip="not now")

    assert "passes after its fix command" in world.foundry("validate", "green").out
    shown = world.foundry("validate", "--all", code=1).out

    assert "test_add failed" in shown
    assert "skipped" not in shown
    [log] = [
        line.strip() for line in shown.partition("red")[2].splitlines() if "stdout.log" in line
    ][-1:]
    assert Path(log).read_text() == "test_add failed\n"
    assert (green.show("code.txt"), green.status()) == ("messy", "")
    assert (green.worktrees(), green.branches()) == ([], ["main"])


def test_init_proves_an_agents_proposal_and_commits_only_that_file(world):
    repo = world.project("app", {"staged.txt": "1"}, gates=())
    repo.write({"staged.txt": "2"})
    repo.git("add", "staged.txt")
    proposal = [
        {"name": "test", "command": "test -e installed", "required": True},
        {"name": "lint", "command": "false", "required": True},
    ]
    world.agent(gates={"gates": proposal, "setup_command": "touch installed"})

    world.foundry("gates", "--init", "app", "--yes")

    committed = json.loads(repo.show(".hone-gates.json"))["gates"]
    assert committed == [proposal[0], proposal[1] | {"required": False}]
    assert (repo.status(), repo.worktrees()) == ("M  staged.txt", [])
    assert (
        world.foundry("registry", "show", "app", "--json").json["setup_command"]
        == "touch installed"
    )
    assert world.task()["state"] == "landed"
    assert "--force" in world.foundry("gates", "--init", "app", code=1).err


def test_init_during_an_outage_leaves_nothing_waiting(world):
    world.project("bare", gates=())
    made = world.project("made", {"Makefile": "test:\n\ttrue\n"}, gates=())
    world.agent(gates="exit 75")
    assert "could not be asked" in world.foundry("gates", "--init", "bare", code=1).err
    assert "could not be asked" in world.foundry("gates", "--init", "made").out
    states = {it["project"]: it["state"] for it in world.foundry("queue", "--json").json["items"]}
    assert (states, len(world.calls())) == ({"bare": "failed", "made": "landed"}, 1)
    assert made.status() == "?? .hone-gates.json"


def test_init_falls_back_to_convention_and_commits_nothing_unasked(world):
    repo = world.repository("unregistered", {"Makefile": "test:\n\ttrue\n"}, gates=())
    world.agent(gates="exit 1")
    env = {"FOUNDRY_AGENT_PROVIDER": "scripted"}
    assert (
        "Proposed by convention"
        in world.foundry("gates", "--init", "--dir", repo.path, env=env).out
    )
    assert repo.status() == "?? .hone-gates.json"
    listed = world.foundry("gates", "--json", cwd=repo.path).json
    assert listed == json.loads(
        gates_file({"name": "test", "command": "make test", "required": True})[".hone-gates.json"]
    )


@pytest.mark.parametrize(
    ("files", "runner"),
    [
        ({"test_it.py": "import pytest"}, "pytest"),
        ({"tests/test_it.py": "", "setup.cfg": "[tool:pytest]"}, "pytest"),
        ({"test_it.py": "import unittest"}, "unittest"),
    ],
)
def test_convention_picks_the_runner_that_a_python_project_uses(world, files, runner):
    [gate] = by_convention(world.repository("app", files).path).gates
    assert gate.command.startswith(f"python3 -m {runner}")


def test_validate_warns_when_no_gate_is_required(world):
    world.project("app", gates=[GATE | {"required": False}])
    assert "no gate of app is required" in world.foundry("validate", "app").err
