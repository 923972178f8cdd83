"""Text stays text, and files are read as people save them."""

import json
import re
from pathlib import Path

import pytest

from tests.support.repo import GATE

NASTY = "[/] [@click=app.quit]x \x1b[2J \x1b]52;c;aGk=\x07 \x9b2J \rover"
CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def test_no_control_code_reaches_the_terminal_from_any_command(world):
    noise = world.root / "noise"
    noise.write_text(NASTY + "\0\n")
    world.project("app", gates=[GATE | {"name": NASTY, "command": f"cat {noise}; false"}])
    world.agent(
        f"cat {noise}; tr -d '\\000' < {noise} > \"$(printf 'a\\033[2Jb')\"",
        {"verdict": "blocked_on_decision", "finding": NASTY + "\0", "options": [NASTY]},
    )
    shown = {"task": world.foundry("task", "app", "-", stdin=NASTY + "\0", code=3)}
    [item_id] = world.query("SELECT id FROM items")
    for command in (
        ["queue"],
        ["queue", "--json"],
        *(["queue", view, item_id] for view in ("show", "diff", "log")),
        ["trace", item_id, "--verbose"],
        ["trace", item_id, "--flat"],
        ["gates", "app"],
        ["validate", "app"],
        ["task", NASTY, "x"],
        ["capture", "--", "sh", "-c", f"cat {noise}; false"],
    ):
        shown[" ".join(command)] = world.foundry(*command, code=None)
    world.quiet()

    for command, result in shown.items():
        assert "[/] [@click=app.quit]x" in result.out + result.err, command
        assert not CONTROL.search(result.out + result.err), command
    assert not CONTROL.search(world.home.engine_log.read_bytes().decode())


def test_hostile_text_stays_text_in_branches_shells_queries_and_reports(world):
    trap = world.root / "sprung"
    text = f"'); DROP TABLE items; -- $(touch {trap}) `touch {trap}` | <b>x</b> ..@{{~^:"
    name = f"a|b'\"; $(touch {trap}) %"
    repo = world.repository("folder")
    world.foundry("registry", "add", "--path", repo.path, "--name", name, "--agent", "scripted")

    item = world.task("--no-land", "--origin", text, project=name, objective=text, code=3)

    assert (item["objective"], item["project"]) == (text, name)
    assert re.fullmatch(r"foundry-task/[a-z0-9-]+", item["preservation_ref"])
    assert text in repo.git("log", "-1", "--format=%B", item["preservation_ref"])
    assert Path(item["worktree"]).parent.parent == world.home.worktrees
    assert len(world.foundry("queue", "--project", name, "--json").json["items"]) == 1
    assert "- a\\|b'" in world.foundry("queue", "reconcile").out
    assert not trap.exists()


def as_windows_saves(content):
    return b"\xef\xbb\xbf" + json.dumps(content, indent=2).replace("\n", "\r\n").encode()


def test_a_bom_crlf_a_tilde_and_odd_case_change_nothing(world):
    gates = {"Gates": [{"Name": "check ", "command": "true", "Required": True}]}
    repo = world.repository(Path.home() / "app", {".hone-gates.json": as_windows_saves(gates)})
    (Path.home() / "agent").write_text(f'#!/bin/sh\nexec sh "{world.scripts}/agent"\n')
    (Path.home() / "agent").chmod(0o755)
    entry = {"name": " app", "path": "~/app", "stack": "Python ", "agent": "Mine", "branch": "main"}
    world.home.registry.write_bytes(as_windows_saves({"version": 2, "projects": [entry]}))
    world.home.agents.write_bytes(
        as_windows_saves({"providers": {"mine": {"command": ["~/agent"]}}})
    )
    world.home.pacing.write_bytes(as_windows_saves({"max_running": 5}))

    item = world.task()

    assert (item["landed_commit"], item["gate_results"][0]["name"]) == (repo.tip(), "check")
    assert world.foundry("pacing", "show", "--json").json["max_running"] == 5


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (
            '{"gates": [\n{"name": "a", "command": "true", "required": true},\n]}',
            "line 2: trailing comma",
        ),
        (
            '{"gates": [{"name": "a", "command": "true", "requierd": true}]}',
            "did you mean 'required'",
        ),
        ('{"gates": [{"name": "a", "command": "true", "required": "yes"}]}', "gates[0].required"),
        ('{"gate": []}', "did you mean 'gates'"),
        ("", "the file is empty"),
    ],
)
def test_a_gates_file_that_cannot_be_read_never_counts_as_no_gates(world, content, complaint):
    repo = world.project("app", {".hone-gates.json": content})
    for command in (["task", "app", "Add a file"], ["validate", "app"], ["gates", "app"]):
        error = world.foundry(*command, code=1).err
        assert ".hone-gates.json" in error
        assert complaint in error
    assert world.foundry("queue", "--json").json["items"] == []
    assert (repo.worktrees(), world.calls()) == ([], [])


def test_a_gates_file_broken_on_origin_stops_the_task_before_any_spend(world, repo):
    repo.colleague().publish({".hone-gates.json": "{,}"})
    item = world.task(code=3)
    assert ".hone-gates.json on the trunk" in item["reason"]
    assert world.calls() == []


def test_a_broken_settings_file_is_named_left_alone_and_outlived(world, repo):
    barrier = world.barrier()
    world.agent(f"{barrier}; touch new")
    first = world.engine()
    item_id = world.submit()
    barrier.wait()
    broken = world.home.registry.read_text().replace('"branch"', '\n"brnach"')
    world.home.registry.write_text(broken)
    world.home.agents.write_text("{\n,}")
    first.kill()

    error = world.foundry("registry", "add", "--path", repo.path, "--name", "other", code=1).err
    assert (
        f"{world.home.registry}: projects[0]: unknown key 'brnach'; did you mean 'branch'?" in error
    )
    assert f"{world.home.agents}, line 2" in world.foundry("doctor", code=1).out
    barrier.open()
    assert "last good settings" in world.foundry("headless", "--until-idle").out
    assert world.item(item_id)["state"] == "landed"
    assert world.home.registry.read_text() == broken
