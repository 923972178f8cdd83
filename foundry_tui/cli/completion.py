"""Shell completion: the script, and the names that it offers."""

import asyncio

import click
from click.shell_completion import CompletionItem, get_completion_class

from engine.control import open_store
from engine.control.campaigns import missions
from engine.control.host import providers
from engine.control.initiatives import views as initiatives
from engine.control.upkeep import schedule
from engine.control.work import board, queue
from foundry_tui.cli.base import Command, one_of
from foundry_tui.cli.completion_scripts import FISH, ZSH
from foundry_tui.text import clean
from stores.errors import FoundryError
from stores.text import one_line
from stores.work.items import Section

_MOST_OF_EACH_SECTION = 50


@click.command(cls=Command)
@click.argument("shell", type=one_of(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print a shell's completion script.

    It completes commands, flags, paths, item ids, and the names that this home knows.

    \b
    bash, in ~/.bashrc:   eval "$(foundry completion bash)"
    zsh, in ~/.zshrc:     autoload -Uz compinit && compinit; eval "$(foundry completion zsh)"
    fish, in config.fish: foundry completion fish | source
    """
    if script := {"zsh": ZSH, "fish": FISH}.get(shell):
        click.echo(script)
        return
    writer = get_completion_class(shell)
    assert writer is not None
    click.echo(writer(context.find_root().command, {}, "foundry", "_FOUNDRY_COMPLETE").source())


def offer(kind: str, begun: str) -> list[CompletionItem]:
    try:
        known = asyncio.run(_known(kind, begun))
    except FoundryError:  # An error would be printed into the line being typed.
        return []
    return [
        CompletionItem(name, help=clean(one_line(about, 60)))
        for name, about in known.items()
        if name.startswith(begun)
    ]


async def _known(kind: str, begun: str) -> dict[str, str]:
    async with open_store() as store:
        match kind:
            case "registry":
                return {it.name: str(it.path) for it in board.known_projects(store)}
            case "provider":
                return dict.fromkeys(providers.names(store), "")
            case "campaign":
                return {it.name: it.mission for it in await missions.listing(store)}
            case "initiative":
                return {it.name: it.status for it in await initiatives.listing(store)}
            case "sentinel":
                return {it.sentinel.name: "" for it in await schedule.list_sentinels(store)}
            case "queue":
                found = await queue.overview(store, dict.fromkeys(Section, _MOST_OF_EACH_SECTION))
                left_out = "" if "wi_".startswith(begun[:3]) else "wi_"
                items = (row.item for rows in found.values() for row in rows)
                return {item.id.removeprefix(left_out): item.objective for item in items}
    return {}
