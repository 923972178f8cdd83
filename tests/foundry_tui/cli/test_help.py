import re

import click
from click.testing import CliRunner

from foundry_tui.cli.root import foundry


def test_help_lists_each_command_once_under_a_heading():
    shown = CliRunner().invoke(foundry, ["--help"]).output
    sections = dict(re.findall(r"^(\w.*):\n((?:  .*\n)+)", shown, re.MULTILINE))
    del sections["Options"]
    listed = {name: re.findall(r"^  (\S+)", it, re.MULTILINE) for name, it in sections.items()}

    assert next(iter(listed)) == "Start"
    assert {"setup", "task"} <= set(listed["Start"])
    assert "headless" in listed["Unattended"]
    every = foundry.list_commands(click.Context(foundry))
    assert sorted(name for names in listed.values() for name in names) == sorted(every)
