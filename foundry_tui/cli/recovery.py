from pathlib import Path

import click

from engine.control import Store
from engine.control.host.engines import is_stalled
from engine.control.recovery import restore as restoring
from engine.control.recovery.backup import back_up
from foundry_tui import recovery_wording
from foundry_tui.cli.base import Command, json_flag, with_store
from foundry_tui.cli.output import echo, echo_json


@click.command(cls=Command)
@click.argument("file", type=Path)
@json_flag
@with_store
async def backup(store: Store, file: Path, as_json: bool) -> None:
    """Write the database, settings and evidence to one private file.

    It is safe while an engine runs. FILE is a .tar.gz, and replaces only an earlier backup.
    """
    done = await back_up(store, file)
    echo_json(done.to_output()) if as_json else echo(recovery_wording.backed_up(done))


@click.command(cls=Command)
@click.argument("file", type=Path, required=False)
@click.option("--afresh", is_flag=True, help="Give up the lost history and spend, and start empty.")
@json_flag
@with_store
async def restore(store: Store, file: Path | None, afresh: bool, as_json: bool) -> None:
    """Bring back a lost database, or fill an empty home from a backup.

    FILE is a backup, or a copy of the database. Without it, the engine's own copies are used.
    Either way it catches up with what has happened since, and it starts no work.
    """
    if file and afresh:
        raise click.UsageError("Give FILE or --afresh, not both.")
    done = await restoring.restore(store, file, afresh=afresh)
    if as_json:
        echo_json(done.to_output())
        return
    echo("\n".join(recovery_wording.restored(done)))
    if await is_stalled(store):
        echo("Work is waiting. Run `foundry` or `foundry headless`.")
