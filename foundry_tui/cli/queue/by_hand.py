import asyncio
import re
import signal

import click

from engine.control import Store
from foundry_tui.by_hand import editor_on, shell_on
from foundry_tui.cli.base import Command, with_store
from foundry_tui.cli.output import echo
from foundry_tui.programs import Program


@click.command(cls=Command)
@click.argument("item_id", metavar="ID")
@click.option("--edit", "place", metavar="PATH[:LINE]", help="Open $EDITOR there, and no shell.")
@with_store
async def shell(store: Store, item_id: str, place: str | None) -> None:
    """Open a shell on preserved work. What you change joins it, and is gated before it lands."""
    asyncio.get_running_loop().add_signal_handler(signal.SIGINT, lambda: None)  # It is the shell's.
    if place is None:
        said = await shell_on(store, item_id, Program.run)
    elif at := re.fullmatch(r"(.+):([0-9]{1,9})", place):
        said = await editor_on(store, item_id, at[1], int(at[2]), Program.run)
    else:
        said = await editor_on(store, item_id, place, None, Program.run)
    if said:
        echo(said)
