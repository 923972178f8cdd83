"""The registry, events, capture and doctor."""

import json
import os
import shutil
import stat
from pathlib import Path

from tests.support.waiting import until


def test_only_a_path_is_needed_to_register(world):
    repo = world.repository("tool", {"Cargo.toml": ""}, trunk="master")
    repo.git("remote", "set-url", "origin", "git@git.example.com:acme/tool.git")
    repo.git("switch", "--create", "feature")
    shutil.rmtree(world.home.root)
    entry = world.foundry("registry", "add", "--path", "tool", "--json").json
    detected = [entry[key] for key in ("name", "path", "stack", "branch", "repo")]
    assert detected == ["tool", str(repo.path), "rust", "master", "acme/tool"]
    assert stat.S_IMODE(world.home.root.stat().st_mode) == 0o700


def test_a_scan_registers_what_is_new_and_says_what_it_passed_over(world):
    world.project("known")
    world.repository("deep/er/new")
    type(world.repository("plain"))(world.root).git("init", "empty")
    result = world.foundry("registry", "add", "--scan", world.root, "--landing", "ask")
    assert [p["name"] for p in world.foundry("registry", "list", "--json").json] == [
        "known",
        "new",
        "plain",
    ]
    assert "already registered as 'known'" in result.err
    assert "has no commit yet" in result.err
    assert "wait for you to land them" in result.out


def test_an_edit_changes_what_was_named_and_keeps_keys_it_does_not_know(world, repo):
    world.register("app", team="payments", notes="old", install={"brew": "app"})
    edit = [
        "--push",
        "true",
        "--notes",
        "",
        "--skip",
        "CI is red",
        "--clear-install",
        "--copy",
        ".env",
    ]
    world.foundry("registry", "edit", "app", *edit, "--installs-skill", "app init")
    [entry] = json.loads(world.home.registry.read_text())["projects"]
    assert (entry["team"], entry["skip"], entry["copy"]) == ("payments", "CI is red", [".env"])
    assert (entry["actions"]["push"], entry["installs_skill"]) == (True, {"command": "app init"})
    assert not {"notes", "install"} & entry.keys()
    row = world.foundry("registry", "list").out.splitlines()[1]
    assert row.split("  ")[0] == "app"
    assert row.endswith("cmd")
    world.submit("--offline")
    assert "1 item running or queued" in world.foundry("registry", "remove", "app", code=1).err


def test_repairs_are_set_only_when_asked(world):
    def stored():
        return [it.get("repairs") for it in json.loads(world.home.registry.read_text())["projects"]]

    world.foundry("registry", "add", "--path", world.repository("one").path)
    added = world.foundry("registry", "add", "--path", world.repository("two").path, "--repairs", 2)
    assert stored() == [None, 2]
    assert "goes back to the agent, up to 2 times" in added.out
    world.foundry("registry", "edit", "two", "--repairs", 0)
    world.foundry("registry", "edit", "two", "--repairs", -1, code=2)
    assert stored() == [None, 0]
    assert "Repairs: 0" in " ".join(world.foundry("registry", "show", "two").out.split())


def test_an_event_that_nothing_takes_is_emitted_with_a_warning(world):
    misspelt = world.foundry("emit", "greeting_requestd", "--project", "hello")
    assert misspelt.out.startswith("Event emitted: ")
    assert "reacts to 'greeting_requestd'. Did you mean 'greeting_requested'?" in misspelt.err
    assert world.foundry("emit", "greet_requested", "--project", "hello").err == ""


def test_the_greeting_under_its_old_name_watched_and_traced(world):
    watching = world.spawn("watch", "--project", "hello")
    until(lambda: "Watching" in watching.log.read_text())
    world.foundry("emit", "custom_thing", "--project", "elsewhere")
    shown = world.foundry(
        "emit", "greet_requested", "--project", "hello", "--payload", '{"name": "Ada"}', "--wait"
    ).out
    event_id = shown.split()[2]
    assert shown.startswith(
        f"Event emitted: {event_id}\ngreeting_requested ({event_id}) project=hello\n"
    )
    assert "→ Deliver Greeting: ok — delivered greeting: Hello, Ada!" in shown
    until(lambda: 'payload: {"greeting": "Hello, Ada!"}' in watching.log.read_text())
    assert "custom_thing" not in watching.log.read_text()
    assert "greeting_delivered" in world.foundry("trace", event_id[:10], "--flat").out
    assert world.foundry("history", "2001-01-01").out == "Nothing ran.\n"


def test_capture_keeps_both_streams_and_the_exit_code(world):
    script = "seq 5000; echo oops >&2; exit 7"
    shown = world.foundry("capture", "--log-dir", "logs", "--", "sh", "-c", script, code=7).out
    assert ("5000" in shown, "oops" in shown, "\n1000\n" in shown) == (True, True, False)
    [log] = (world.root / "logs").glob("*.stdout.log")
    assert len(log.read_text().splitlines()) == 5000
    assert "quiet" not in world.foundry("capture", "echo", "quiet").out
    assert len(list(world.home.tool_logs.iterdir())) == 2


def test_doctor_passes_a_valid_home_and_says_how_to_fix_the_rest(world, repo):
    assert world.foundry("doctor", "--json").json["ok"]
    world.project("bare", {"README.md": ""}, gates=())
    busctl = Path(world.root, "bin/busctl")
    busctl.parent.mkdir()
    busctl.write_text("#!/bin/sh\necho 'b true'\n")
    busctl.chmod(0o755)
    shown = world.foundry(
        "doctor", code=1, env={"PATH": f"{busctl.parent}:{os.environ['PATH']}"}
    ).out
    assert "foundry gates --init bare" in shown
    assert "without a charter" in shown
    assert ("foundry service install" in shown) is (os.uname().sysname == "Linux")


def test_an_agent_that_names_nothing_is_warned_of(world, repo):
    edit = ("registry", "edit", "app", "--agent", "gardener")
    assert "'gardener' is neither a provider nor a Claude agent file" in world.foundry(*edit).err
    repo.commit({".claude/agents/gardener.md": "Prune."})
    assert world.foundry(*edit).err == ""


def test_a_sentinel_fires_only_while_enabled_and_under_a_lasting_engine(world):
    every_second = {
        "name": "tick",
        "schedule": {"cron": "* * * * * *"},
        "emit": {"event_type": "greet_requested"},
        "enabled": False,
    }
    world.home.sentinels.write_text(json.dumps({"sentinels": [every_second]}))
    assert world.foundry("sentinel", "show", "tick", "--json").json["next_fire_at"] is None
    world.foundry("sentinel", "enable", "tick")
    world.foundry("headless", "--until-idle")
    assert world.events("greeting_requested") == []
    world.engine()
    [first, *_] = until(lambda: world.events("greeting_delivered"))
    assert first["source"] == {"kind": "sentinel", "ref": "tick"}


def test_a_newer_database_stops_a_control_before_it_writes_a_setting(world, repo):
    world.submit("--offline")
    world.query("PRAGMA user_version = 999")
    before = world.home.registry.read_bytes()
    refusal = world.foundry("registry", "edit", "app", "--push", "true", code=1)
    assert "newer Foundry" in refusal.err
    assert world.home.registry.read_bytes() == before
