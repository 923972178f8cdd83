"""Whatever a screen tells you to run, it can run, and the palette finds every command."""

import ast
import re
import shlex
from pathlib import Path

import click
import pytest
from textual.content import Content
from textual.geometry import Region

from foundry_tui import commands
from foundry_tui.advice import advice_in
from foundry_tui.cli.root import foundry
from foundry_tui.palette import Palette
from foundry_tui.screens.dialogs.command import CommandDialog
from stores.work.items import State
from tests.foundry_tui.support_ledger import add, work_item
from tests.foundry_tui.support_seat import seated
from tests.foundry_tui.support_terminal import ESCAPE, Terminal
from tests.support.waiting import eventually

ROOT = Path(__file__).parents[2]
# What the source says only on the command line, or to an agent.
NOT_ON_A_SCREEN = ("foundry_tui/cli", "foundry_tui/agent_tools", "foundry_tui/demo")
ONLY_MENTIONED = {"foundry", "git rev-parse --git-common-dir"}


def sentences():
    """Every string in the source that is no docstring."""
    for top in ("engine", "stores", "foundry_tui"):
        for path in ROOT.glob(f"{top}/**/*.py"):
            source = path.read_text()
            if str(path.relative_to(ROOT)).startswith(NOT_ON_A_SCREEN) or "`" not in source:
                continue
            nodes = list(ast.walk(ast.parse(source)))
            parts = {part for it in nodes if isinstance(it, ast.JoinedStr) for part in it.values}
            skipped = parts | {it.value for it in nodes if isinstance(it, ast.Expr)}
            for node in (it for it in nodes if it not in skipped):
                if isinstance(node, ast.JoinedStr):
                    yield "".join(map(filled_in, node.values))
                elif is_text(node):
                    yield node.value


def is_text(node):
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def filled_in(part):
    """A value is one word. A part that is there only sometimes is left out."""
    return part.value if is_text(part) else "" if isinstance(part.value, ast.IfExp) else "x"


def fault_in(line):
    if not commands.named_in(f"`{line}`"):
        return "a screen would not offer it"
    if not line.startswith("foundry "):
        return None
    if (command := commands.command_of(line)) is None:
        return "there is no such command"
    known = {flag for it in command.context.command.get_params(command.context) for flag in it.opts}
    flags = {word for word in shlex.split(line) if word.startswith("-")}
    return f"it has no {flags - known}" if flags - known else None


def test_every_command_that_a_message_names_can_be_run():
    advice = re.compile(r"`((?:foundry|git|gh|chmod|npm install -g)\b[^`]*)`")
    named = {line for text in sentences() for line in advice.findall(text)} - ONLY_MENTIONED
    assert len(named) > 50
    assert {line: fault for line in named if (fault := fault_in(line))} == {}
    assert all(map(fault_in, ["foundry doctr", "foundry doctor --fix-it", "git push --force"]))


def command_names(group, above=""):
    for name in group.list_commands(click.Context(group)):
        command = group.get_command(click.Context(group), name)
        if isinstance(command, click.Group):
            yield from command_names(command, f"{above}{name} ")
        elif not command.hidden:
            yield above + name


async def test_the_palette_finds_every_command_by_its_name(store):
    async with seated(store) as seat:
        palette, names = Palette(seat.screen), list(command_names(foundry))
        await palette.startup()
        for name in names:
            best = sorted([hit async for hit in palette.search(name)], reverse=True)[:2]
            assert f"foundry {name}" in [hit.text for hit in best]  # A key may share its name.
    assert len(names) > 80


@pytest.mark.parametrize(
    ("line", "begun"),
    [
        ("foundry doctor", "foundry doctor"),
        ("foundry queue resume", "foundry queue resume wi_1"),
        ("foundry queue release ID", "foundry queue release wi_1"),
        ("foundry queue close", "foundry queue close wi_1 --reason "),
        ('foundry queue follow-up wi_2 "..."', "foundry queue follow-up wi_2 "),
        ("foundry queue show wi_2", "foundry queue show wi_2"),
        ("foundry bucket stop", "foundry bucket stop 'my app' --units "),
        (
            "foundry registry edit a --setup-command COMMAND",
            "foundry registry edit a --setup-command ",
        ),
    ],
)
def test_a_line_is_begun_with_the_selection(line, begun):
    assert commands.begun(line, "wi_1", "my app") == begun


@pytest.mark.parametrize(
    "text",
    [
        "`rm -rf .`",
        "`git fetch --unshallow --upload-pack=x`",
        "`git branch -D main`",
        "`npm install -g anything`",
        "foundry task (host workshop)",
    ],
)
def test_other_commands_are_not_offered(text):
    assert advice_in(Content(text)) == []


async def test_advice_runs_from_a_page_a_toast_and_the_palette(store, world, repo):
    item = world.submit("--offline", objective="Tidy the [b]parser")
    await add(store, work_item("Old", State.FAILED, reason=f"Run `foundry queue hold {item}`."))
    async with seated(store, size=(80, 24)) as seat:
        await seat.sees("ctrl+r Run it")
        await seat.press("ctrl+r")
        await seat.sees("Keep queued items from starting")
        await seat.press("enter")
        await seat.sees("held by operator", "✓ Done")
        await seat.press("enter", "j")
        assert world.item(item)["state"] == "held"
        assert "Run it" not in seat.text()

        seat.app.notify(f"{item} waits. Try `foundry queue close`.")
        await seat.is_told("“Tidy the [b]parser” waits")
        await seat.press("ctrl+r", *"'no", "enter")
        await seat.sees(f"foundry queue close {item[:11]} --reason 'no", "No closing quotation")

        await seat.press("escape", ":", *"queue top")
        await seat.is_offered_first("foundry queue top")
        await seat.press("enter")
        await eventually(lambda: isinstance(seat.screen, CommandDialog))
        await seat.sees(f"foundry queue top {item[:11]}")


def test_another_program_is_lent_the_terminal_in_the_projects_checkout(world, repo):
    world.agent(review={"verdict": "defect", "diagnosis": "Try `git branch recovered main`."})
    world.task(code=3)
    with Terminal("--offline") as terminal:
        terminal.sees("Run it")
        terminal.type("\x12\r")
        terminal.sees("Press enter to return")
        terminal.type("\r")
        terminal.sees("✓ Done")
        terminal.type(ESCAPE + "q")
        assert terminal.exit_code() == 0
    assert "recovered" in repo.branches()


def under_toasts(screen):
    """Their rack is hidden, and so has no region of its own."""
    toasts = [screen.find_widget(it).visible_region for it in screen.query("Toast") if it.region]
    return Region.from_union([region for region in toasts if region])


@pytest.mark.parametrize("keys", [["n"], ["/"], ["enter", "r"]], ids=["form", "filter", "note"])
async def test_toasts_cover_nothing_that_is_being_filled_in(store, repo, keys):
    await add(store, work_item("Old", State.FAILED))
    async with seated(store, size=(80, 24), notifications=True) as seat:
        await seat.press(*keys)
        for number in range(4):
            seat.app.notify("Something long. " * 9, title=f"News {number}")
        await seat.sees("Something long")
        await seat.settle()
        form = [seat.screen.focused, *seat.screen.query("#frame, NoteBar, KeyBar")]
        covered = under_toasts(seat.screen)
        assert [each for each in form if each.region.overlaps(covered)] == []


async def test_a_run_of_refused_keys_leaves_the_lists_in_view(store, repo):
    await add(store, work_item("Old", State.FAILED))
    async with seated(store, size=(80, 24), notifications=True) as seat:
        await seat.press(*"husheK")
        await seat.sees("top needs")
        await seat.settle()
        assert under_toasts(seat.screen).y > 10
