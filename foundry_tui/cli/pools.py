import click

from engine.control import Store
from engine.control.host.pools import Load, survey
from foundry_tui import host_wording as wording
from foundry_tui.cli.base import Command, json_flag, with_store
from foundry_tui.cli.output import Styled, bold, dim, echo, echo_json, echo_table

_COLOURS = {"ready": "green", "no_room": "yellow", "unavailable": "red"}


@click.command(cls=Command)
@json_flag
@with_store
async def hosts(store: Store, as_json: bool) -> None:
    """Show this host and each pool in hosts.json: its workers, its load, and why work waits."""
    view = await survey(store)
    if as_json:
        echo_json(view.to_output())
        return
    _echo_heading("ready", "local", view.local, "this host")
    for pool in view.pools:
        echo()
        _echo_heading(pool.state, pool.name, pool, pool.address)
        if trouble := wording.trouble(pool):
            echo("  ", trouble)
        rows = [[it.name, it.status, it.system, wording.jobs(it)] for it in pool.workers]
        if rows:
            echo_table(rows, indent="    ")
    if not view.pools:
        echo("\n", dim(wording.NO_POOLS))


def _echo_heading(state: str, name: str, load: Load, where: str) -> None:
    mark = Styled(wording.MARKS[state], _COLOURS[state])
    echo(mark, " ", bold(name), f"  {wording.load(load)}  ", dim(where))
    if load.projects:
        echo("  ", dim("for "), ", ".join(load.projects))
