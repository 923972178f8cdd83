"""Bad input gets a clear error, and changes nothing."""

import shutil
import subprocess

import pytest

from tests.support.repo import Repo
from tests.support.world import FOUNDRY


def contents(home):
    files = (path for path in home.root.rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in files if path.parent != home.locks}


@pytest.mark.parametrize(
    ("command", "code", "message"),
    [
        ("task ap Fix", 1, "Unknown project 'ap'. Did you mean 'app'?"),
        ("validate nope", 1, "Unknown project 'nope'."),
        ("task app Fix --agent codx", 1, "Did you mean 'codex'?"),
        ("task app --no-wiat", 2, "--no-wiat"),
        ("task app Fix --not-before 2027-01-31T09:00", 2, "names no time zone"),
        ("registry add --path {root}/scripts", 1, "is not a Git repository"),
        ("registry add --path {root}/missing", 1, "is not a directory"),
        ("registry add --path {root}/empty", 1, "has no commit yet"),
        ("registry add --path {root}/app", 1, "already registered"),
        ("registry add --path {root}/app --name b --branch dev", 1, "a branch named 'dev'"),
        ("registry add --path {root}/app --name b --copy ../secret", 1, "inside the checkout"),
        ("registry edit app --agent cluade", 1, "Did you mean 'claude'?"),
        ("queue show wi_123", 1, "Unknown work item 'wi_123'"),
        ("queue --source nonsense", 2, "KIND:REF"),
        ("queue --source operator:x show 1", 2, "Filters apply to lists"),
        ("qeueu", 2, "Did you mean 'queue'?"),
        ("trace evt_123", 1, "No trace found for evt_123 (expired or unknown)."),
        ("emit greet_requested --project a --payload [1]", 1, "must be a JSON object"),
        ("validate", 2, "--all"),
        ("--addr http://ops.example.com:50051 queue", 2, "ssh ops.example.com foundry"),
    ],
)
def test_a_mistake_is_named_in_a_line_or_two(world, repo, command, code, message):
    Repo(world.root).git("init", "empty")
    before = contents(world.home)
    result = world.foundry(*command.format(root=world.root).split(), code=code)
    assert message in result.err
    assert len(result.err.splitlines()) <= 2
    assert (result.out, contents(world.home)) == ("", before)


def test_a_missing_agent_is_found_before_any_worktree_is_made(world, repo):
    tools = world.root / "tools"
    tools.mkdir()
    (tools / "git").symlink_to(shutil.which("git"))
    env = {"PATH": str(tools)}
    error = world.foundry("task", "app", "Fix", "--agent", "claude", code=1, env=env).err
    assert "claude was not found" in error
    assert not world.home.database.exists()
    assert not world.home.worktrees.exists()


def test_an_agent_that_goes_missing_while_queued_is_also_found_in_time(world, repo):
    item_id = world.submit("--offline")
    world.providers(scripted={"command": ["/nowhere/agent"]})
    world.foundry("headless", "--until-idle")
    item = world.item(item_id)
    assert (item["state"], "worktree" in item) == ("failed", False)
    assert "/nowhere/agent was not found" in item["reason"]
    assert not world.home.worktrees.exists()


def test_a_project_without_a_charter_is_told_what_to_add(world):
    world.project("app", {"README.md": "# app"})
    item = world.task(code=3)
    assert (item["state"], world.calls()) == ("failed", [])
    assert "README.md or CHARTER.md of at least 100 bytes" in item["reason"]


def test_a_closed_pipe_is_silent(world, repo):
    world.agent("seq 200000 > numbers.txt")
    item = world.task()
    done = subprocess.run(
        f"{FOUNDRY} queue diff {item['id']} | head -n 1", shell=True, capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == ("diff --git a/numbers.txt b/numbers.txt\n", "")


def test_doctor_says_what_to_do_about_a_repository_that_has_moved(world):
    world.project("moved").path.rename(world.root / "elsewhere")
    assert "foundry registry edit moved --path PATH" in world.foundry("doctor", code=1).out
