"""Shell completion: the script, and the names that it offers."""

import asyncio

import click
from click.shell_completion import CompletionItem, get_completion_class

from engine.control import board, open_store, queue
from foundry_tui.cli.base import Command, one_of
from foundry_tui.text import clean
from stores.errors import FoundryError
from stores.text import one_line
from stores.work_item import Section

_MOST_OF_EACH_SECTION = 50


@click.command(cls=Command)
@click.argument("shell", type=one_of(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that completes commands, flags, paths, projects and item ids.

    \b
    bash, in ~/.bashrc:  eval "$(foundry completion bash)"
    zsh, in ~/.zshrc:    eval "$(foundry completion zsh)"
    fish:                foundry completion fish > ~/.config/fish/completions/foundry.fish
    """
    writer = get_completion_class(shell)
    assert writer is not None
    click.echo(writer(context.find_root().command, {}, "foundry", "_FOUNDRY_COMPLETE").source())


def offer(kind: str, begun: str) -> list[CompletionItem]:
    try:
        known = asyncio.run(_known(kind))
    except FoundryError:  # An error would be printed into the line being typed.
        return []
    return [
        CompletionItem(name, help=clean(one_line(about, 60)))
        for name, about in known.items()
        if name.startswith(begun)
    ]


async def _known(kind: str) -> dict[str, str]:
    async with open_store() as store:
        if kind == "project":
            return {project.name: str(project.path) for project in board.known_projects(store)}
        found = await queue.overview(store, dict.fromkeys(Section, _MOST_OF_EACH_SECTION))
        return {row.item.id: row.item.objective for rows in found.values() for row in rows}
