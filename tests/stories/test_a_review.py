"""Reviewing an agent's work, in a real terminal of 80 by 24."""

from tests.foundry_tui.support_terminal import Terminal
from tests.support.waiting import until
from tests.support.world import COMPLETE

SMALL = (80, 24)
ENTER = "\r"


def test_a_comment_goes_back_in_four_keys(world, repo):
    world.agent("printf 'one\\ntwo\\nthree\\n' > work.txt")
    first = world.task("--no-land", code=3)
    world.agent("echo mended >> work.txt", COMPLETE)
    with Terminal(size=SMALL) as terminal:
        terminal.sees("Needs you")
        terminal.type(f"djcSay it louder.{ENTER}S")  # Besides moving and typing: d, c, enter, S.
        terminal.sees("Sent 1 comment")
        second = world.item(first["id"])["followed_by"]
        until(lambda: terminal.text() and world.item(second)["execution_completed"])
    assert "On work.txt:2:\n> 2 | two\n\nSay it louder." in world.prompt(second)


def test_a_comment_and_a_tick_survive_a_kill_and_the_editor_opens_at_the_line(world, repo):
    world.agent("printf 'one\\ntwo\\nthree\\n' > work.txt")
    world.task("--no-land", code=3)
    with Terminal(size=SMALL) as terminal:
        terminal.sees("Needs you")
        terminal.type(f"djcSay it louder.{ENTER} ")
        terminal.sees("1 comment to send", "1 of 1 file read")
    editor = world.root / "vi"
    editor.write_text('#!/bin/sh\nfor file; do :; done; echo "opened at $1" >> "$file"\n')
    editor.chmod(0o755)
    with Terminal(size=SMALL, env={"VISUAL": str(editor)}) as terminal:
        terminal.sees("Needs you")
        terminal.type("d")
        terminal.sees("Say it louder.", "1 of 1 file read")
        terminal.type("jje")
        terminal.sees("4 + opened at +3", "0 of 1 file read")
