"""A project with `gate_sandbox`, from the command to trunk."""

import json
import os
import shlex
import sys
from pathlib import Path

from tests.support import acp_agent
from tests.support.acp_agent import Scripted, say
from tests.support.confinement import SECRET, only_confined, program
from tests.support.repo import GATE
from tests.support.waiting import until
from tests.support.workflows import declare, tool
from tests.support.world import COMPLETE


def gate(command, **more):
    return GATE | {"command": command, **more}


def test_setup_gates_fixes_and_hooks_are_confined_and_their_work_lands(world):
    check = only_confined()
    test = gate(f"{check} && test -e installed -a -e fixed", fix_command=f"{check} && touch fixed")
    repo = world.project("app", gates=[test], setup_command=f"{check} && touch installed")
    world.foundry("registry", "edit", "app", "--gate-sandbox", "--push", "true")
    repo.hook("pre-commit", f"{check} && git diff --cached --name-only > staged && git add staged")
    repo.hook("commit-msg", f'{check} && echo "Checked: yes" >> "$1"')
    repo.hook("pre-push", f"{check} && read -r _ commit _ && git cat-file -e $commit")
    repo.hook("post-merge", f"touch {world.root}/merged")

    item = world.task()

    assert item["state"] == "landed"
    assert {"fixed", "staged"} <= repo.origin.files()
    assert f"{item['id']}.txt" in repo.show("staged")
    assert "Checked: yes" in repo.git("log", "-1", "--format=%B")
    assert not (world.root / "merged").exists()


def test_without_the_sandbox_nothing_is_spent_and_doctor_says_why(world, monkeypatch):
    world.project("app", gate_sandbox=True, setup_command=f"touch {world.root}/ran")
    broken = program(world.root / "bin/bwrap", "echo 'bwrap: no namespaces here' >&2; exit 1")
    monkeypatch.setenv("PATH", str(broken.parent), prepend=os.pathsep)

    item = world.task(code=3)

    assert "is unavailable: bwrap: no namespaces here" in item["reason"]
    assert (world.calls(), (world.root / "ran").exists()) == ([], False)
    assert "no namespaces here" in world.foundry("doctor", code=1).out


def test_a_stop_gives_a_confined_gate_its_grace_and_leaves_nothing(world):
    (notes := world.root / "notes").mkdir()
    waits = f"trap 'touch {notes}/asked; exit' TERM; setsid sleep 600 & touch {notes}/began; wait"
    world.project("app", gates=[gate(waits)], gate_sandbox=True, gate_write=[str(notes)])
    item_id = world.submit()
    until((notes / "began").exists)

    world.foundry("queue", "stop", item_id)

    assert world.finished(item_id)["state"] == "cancelled"
    world.quiet()
    assert (notes / "asked").exists()


def test_setup_shows_what_was_refused_and_its_advice_works(world, monkeypatch):
    (data := Path.home() / "data.txt").write_text("data")
    monkeypatch.setenv("APP_LICENCE", "yes")
    repo = world.repository("app", gates=[gate(f'cat {data} && test -n "$APP_LICENCE"')])

    def set_up(code=0):
        asked = ("setup", repo.path, "--agent", "scripted", "--yes", "--json")
        return world.foundry(*asked, code=code)

    first = set_up()
    assert "Trying gates in the sandbox" in first.err
    [check] = [it for it in first.json["checks"] if it["subject"] == "gate_sandbox"]
    assert f"refused reading {data}, the variable APP_LICENCE" in check["detail"]
    assert "gate_sandbox" not in first.json["project"]
    world.foundry(*shlex.split(check["fix"].split("`")[1])[1:])
    assert set_up().json["written"] == {"gate_sandbox": True}

    world.foundry("registry", "edit", "app", "--gate-read", "")
    [fault] = [it for it in set_up(code=1).json["checks"] if it["status"] == "problem"]
    assert f"--gate-read {data}" in fault["fix"]

    world.foundry("registry", "edit", "app", "--gate-read", data)
    repo.git("config", "core.sshCommand", "./tools/ssh")
    repo.commit({"tools/ssh": ""})
    [fault] = [it for it in set_up(code=1).json["checks"] if it["status"] == "problem"]
    assert "could not be tried in the sandbox: Git's core.sshcommand" in fault["detail"]


def test_a_command_provider_can_be_confined_and_its_reviewer_cannot_write(world, monkeypatch):
    monkeypatch.setenv("MODEL_API_KEY", SECRET)
    monkeypatch.setenv("DEPLOY_PASS", SECRET)
    script = f"""
        {only_confined()} && test -n "$MODEL_API_KEY" -a -z "$DEPLOY_PASS" || exit 1
        git status >&2 && grep -q unattended || exit 1
        echo '{{"cost_usd": 0.5}}' > "$FOUNDRY_USAGE_FILE"
        if [ "$FOUNDRY_STAGE" = execution ]; then touch made; exit; fi
        test -r "$FOUNDRY_ANSWER_SCHEMA" && ! touch reviewed && echo '{json.dumps(COMPLETE)}'
    """
    command = [str(program(Path.home() / "agents/mine", script))]
    world.providers(mine={"command": command, "gate_sandbox": True, "pass_env": ["MODEL_API_KEY"]})
    repo = world.project("app")

    assert world.task("--agent", "mine")["state"] == "landed"
    assert "made" in repo.files()
    assert world.query("SELECT total(usd) FROM agent_sessions") == [1]


def test_a_loops_gates_and_an_initiatives_are_confined_too(world):
    check = f"{only_confined()} && git log -1"
    repo = world.project("app", gates=[gate(f"{check} && touch built")], gate_sandbox=True)
    other = world.project("portal", setup_command=f"{check} && touch ready")

    world.foundry("loop", "start", "-p", "Add a greeting", cwd=repo.path)
    world.foundry("loop", "preflight", cwd=repo.path)
    assert (repo.path / "built").exists()

    request = {
        "gate": {"kind": "gate", "command": f"test -e portal/ready && cd app && {check}"},
        "commits": {"app": repo.tip(), "portal": other.tip()},
        "item_id": "",
    }
    result = world.foundry("initiative", "integrate", stdin=json.dumps(request)).json
    assert result["passed"], result["output"]


def test_a_workflows_tool_and_an_acp_agent_are_confined(world):
    check = only_confined()
    makes, approves = acp_agent.tool(f"{check} && touch by-agent"), say(json.dumps(COMPLETE))
    agent = Scripted(world.scripts, execution=[[makes]], review=[[approves]])
    own = {"gate_write": [str(world.scripts)], "gate_read": [*filter(os.path.isdir, sys.path)]}
    world.providers(scripted={}, mine={"acp": agent.command, "gate_sandbox": True, **own})
    repo = world.project("app", gate_sandbox=True)
    world.register("app", agent="mine")
    nodes = {
        "make": {"type": "agent", "prompt": "Make it"},
        "look": tool(f'{check} && cp "$FILE" by-tool', env={"FILE": "by-agent"}),
    }
    declare(world.home, nodes, worktree=True)

    world.foundry("workflow", "run", "flow", "--project", "app")

    assert {"by-agent", "by-tool"} <= repo.files()
