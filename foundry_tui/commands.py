"""The command line as the control centre sees it: every command, and those that a text names."""

import os
import re
import shlex
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from stores.errors import InvalidInput

if TYPE_CHECKING:
    import click

FOUNDRY = "foundry"
_WORD = r"(?:[\w./@][\w./@+-]*|'[\w./][^']*')"
# An agent's words reach the screen too, so of other programs only Foundry's own advice is offered.
_RUNNABLE = re.compile(
    "|".join(
        [
            r"foundry [a-z][^`()\n]*",
            rf"git branch {_WORD} {_WORD}",
            rf"git (?:init|switch|fetch --unshallow) {_WORD}",
            "git lfs install",
            rf"(?:gh|claude|opencode) auth login(?: --hostname {_WORD})?",
            "codex login",
            rf"chmod 700 {_WORD}",
            "npm install -g (?:@anthropic-ai/claude-code|@openai/codex|opencode-ai)",
        ]
    )
)
_PLACEHOLDER = re.compile(
    r' (?:ID|N|NAME|PATH|DIR|FILE|TEXT|COMMAND|OWNER/NAME|SUITE=COUNT|"?\.{3}"?)$'
)
_ASK_QUESTIONS = ("setup", "demo", "gates", "loop", "queue shell")
_HELP_WIDTH = 72


@dataclass(frozen=True)
class Command:
    name: str
    """Such as `queue land`."""
    context: "click.Context"

    @property
    def summary(self) -> str:
        return self.context.command.get_short_help_str()

    @property
    def help(self) -> str:
        return self.context.get_help()

    @property
    def needs_terminal(self) -> bool:
        return any(f"{self.name} ".startswith(f"{each} ") for each in _ASK_QUESTIONS)


@cache
def every_command() -> list[Command]:
    """Imports all of them. A group counts if it does something by itself, as `queue` does."""
    import click

    from foundry_tui.cli.root import foundry

    def below(context: click.Context) -> Iterator[Command]:
        group = context.command
        assert isinstance(group, click.Group)
        for name in group.list_commands(context):
            command = group.get_command(context, name)
            if command and not command.hidden:
                own = click.Context(command, context, name)
                if not isinstance(command, click.Group) or command.invoke_without_command:
                    yield Command(own.command_path.removeprefix(f"{FOUNDRY} "), own)
                if isinstance(command, click.Group):
                    yield from below(own)

    return list(below(click.Context(foundry, info_name=FOUNDRY, terminal_width=_HELP_WIDTH)))


def command_of(line: str) -> Command | None:
    """The one that a line of Foundry's runs."""
    words = " ".join(line.split()) + " "
    found = (it for it in every_command() if words.startswith(f"{FOUNDRY} {it.name} "))
    return max(found, key=lambda it: len(it.name), default=None)


def is_runnable(line: str) -> bool:
    return _RUNNABLE.fullmatch(line) is not None


def named_in(text: str) -> list[str]:
    """The commands that a sentence quotes."""
    return [*filter(is_runnable, re.findall(r"`([^`]+)`", text))] if "`" in text else []


def begun(line: str, item_id: str | None, project: str | None) -> str:
    """With the selection for its first argument, and stopping where the owner has to go on."""
    line, unfinished = _PLACEHOLDER.subn("", line)
    command = command_of(line)
    if command is None or line != f"{FOUNDRY} {command.name}":
        return line + " " * unfinished
    known = {"item_id": item_id, "ids": item_id, "project": project}
    for parameter in (it for it in command.context.command.params if it.required):
        if parameter.param_type_name == "option":
            line += f" {parameter.opts[0]}"
        if not (value := known.get(parameter.name or "")):
            return f"{line} "
        line += f" {shlex.quote(value)}"
    return line


def words_of(line: str) -> list[str]:
    """Split as a shell would, though none runs it: nothing is expanded but a leading `~`."""
    try:
        words = shlex.split(line)
    except ValueError as error:
        raise InvalidInput(f"{error}.") from None
    if words in ([], [FOUNDRY]):
        raise InvalidInput("Type a command, such as `foundry doctor`.")
    return [os.path.expanduser(word) if word.startswith("~/") else word for word in words]


def of_this_install(words: Sequence[str], *, offline: bool) -> list[str]:
    """The Foundry that is running, which need not be the first on the PATH."""
    return [sys.executable, "-P", "-u", "-m", "foundry_tui", *["--offline"] * offline, *words[1:]]
