"""What the owner changes in a shell or an editor joins the work, however they leave it."""

from pathlib import Path

import pytest

from engine.change.worktree.hand_edits import OwnersWorktree
from engine.control.work import follow_ups, queue
from foundry_tui import programs
from tests.foundry_tui.support_terminal import Terminal
from tests.support.waiting import until
from tests.support.world import FOUNDRY

COMMIT = "git -c user.name=Owner -c user.email=owner@example.com commit -q"
NOT_BROKEN = {"name": "whole", "command": "test ! -e broken", "required": True}


@pytest.fixture
def app(world):
    return world.project("app", {".gitignore": "*.log\n", "old.txt": "old\n"}, [NOT_BROKEN])


@pytest.fixture
def kept(world, app):
    return world.task("--no-land", code=3)["id"]


def in_a_shell(world, item, script, **options):
    return world.foundry("queue", "shell", item, stdin=script, env={"SHELL": "/bin/sh"}, **options)


def test_committed_or_not_it_joins_the_work_and_is_gated(world, app, kept):
    script = f"echo 1 > one; git add one; {COMMIT} -m One; touch broken a.log; rm old.txt"
    assert "your changes to 3 files" in in_a_shell(world, kept, script).out
    assert world.item(kept)["edited_by_hand"] == ["broken", "old.txt", "one"]

    red = world.foundry("queue", "land", kept, "--json", code=3).json
    assert [gate["passed"] for gate in red["gate_results"]] == [False]
    assert "has moved on" in in_a_shell(world, kept, "", code=1).err

    editor = {"EDITOR": """sh -c 'rm broken; echo "$0" > "$1"'"""}
    edit = ("queue", "shell", red["id"], "--edit")
    assert "not a file of this work" in world.foundry(*edit, "../x", env=editor, code=1).err
    world.foundry(*edit, "it's $HOME.txt:12", env=editor)
    resumed = world.foundry("queue", "resume", red["id"], "--json", code=3).json["id"]
    world.foundry("queue", "land", resumed)

    assert "changed broken, it's $HOME.txt by hand" in world.prompt(resumed)
    assert app.show("it's $HOME.txt").strip() == "+12"
    assert {"one", f"{kept}.txt"} <= set(app.files())
    assert not {"broken", "old.txt", "a.log"} & set(app.files())
    assert not list(world.home.worktrees.glob("*/*"))


def test_a_worktree_that_is_not_the_work_is_neither_taken_nor_removed(world, app, kept):
    land = f"{FOUNDRY} queue land {kept} 2> ../refusal"
    left = in_a_shell(world, kept, f"{land}; git checkout -q --detach HEAD^; touch mine", code=1)
    [refusal] = world.home.worktrees.glob("*/refusal")
    assert "A shell or an editor is open" in refusal.read_text()
    assert "Switch back" in left.err
    assert "Switch back" in world.foundry("queue", "land", kept, code=1).err
    as_an_agent = {"FOUNDRY_WORK_ITEM": kept}
    assert "own agents" in world.foundry("queue", "shell", kept, env=as_an_agent, code=1).err

    in_a_shell(world, kept, "git checkout -q -; git checkout -q -b aside; touch more")
    branch = world.item(kept)["preservation_ref"]
    assert {"mine", "more", f"{kept}.txt"} <= set(app.files(branch))

    [folder] = world.home.worktrees.glob("*/*-by-hand")
    (folder / "late").touch()  # As an editor with a window of its own would.
    world.foundry("queue", "close", kept, "--reason", "Not wanted")
    world.engine()
    until(lambda: not folder.exists(), "the worktree to go")
    assert "late" in app.files(branch)


async def test_work_that_is_already_followed_up_waits_for_the_shell(world, app, kept, store):
    """As a campaign's next cycle would, since it asks no leave of the owner."""
    item = (await queue.detail(store, kept)).item
    worktree = await OwnersWorktree.of(store, item)
    [landing] = await follow_ups.land(store, [kept])
    async with worktree.held(by_owner=True):
        await worktree.open(app.tip(item.outcome.preservation_ref))
        world.engine()
        until(lambda: "leave the shell" in world.item(landing.id)["reason"], "it to wait")
        (worktree.path / "late").touch()
    assert world.finished(landing.id)["state"] == "landed"
    assert "late" in app.files()


@pytest.mark.parametrize("how", ["killed", "hung up"])
def test_nothing_is_lost_with_the_terminal_and_the_engine_works_meanwhile(world, app, kept, how):
    with Terminal(size=(80, 24), env={"SHELL": "/bin/sh"}) as terminal:
        terminal.sees("Needs you 1", "engine here")
        terminal.type("!")
        terminal.sees("joins the work")
        terminal.type("echo mine > mine.txt\n")
        until(lambda: list(world.home.worktrees.glob("*/*/mine.txt")), "the edit")
        if how == "killed":
            assert world.finished(world.submit("--offline"))["state"] == "landed"
            terminal.process.kill()
        else:
            terminal.hang_up()
        terminal.exit_code()

    assert "+mine" in world.foundry("queue", "diff", kept).out
    world.foundry("queue", "land", kept)
    assert app.show("mine.txt").strip() == "mine"


@pytest.mark.parametrize(
    ("setting", "line", "arguments"),
    [
        ("vim", 4, "+4 '/a b.py'"),
        ("vim", None, "'/a b.py'"),
        ("/opt/bin/code --wait", 4, "--goto '/a b.py:4'"),
        ("hx", 4, "'/a b.py:4'"),
        ("idea --wait", 4, "--line 4 '/a b.py'"),
    ],
)
def test_each_editor_is_told_the_line_in_its_own_way(monkeypatch, setting, line, arguments):
    monkeypatch.setenv("EDITOR", setting)
    assert programs.editor(Path("/a b.py"), line).command[-1] == f"{setting} {arguments}"
