import click

from engine.control import Store
from engine.control import service as services
from foundry_tui.cli.base import Group, json_flag, with_store
from foundry_tui.cli.output import bold, dim, echo, echo_json


@click.group(cls=Group)
def service() -> None:
    """Keep `foundry headless` running, under systemd or launchd."""


@service.command()
@json_flag
@with_store
async def show(store: Store, as_json: bool) -> None:
    """Print the definition that `install` would write."""
    found = services.describe(store)
    if as_json:
        echo_json(found.to_output())
    else:
        echo(dim(str(found.path)), err=True)
        echo(found.content.rstrip("\n"))


@service.command()
@json_flag
@with_store
async def install(store: Store, as_json: bool) -> None:
    """Write the definition, with this shell's PATH, and say how to start it."""
    written, kept = await services.install(store)
    if kept:
        echo(f"The definition that was there is kept as {kept}.", err=as_json)
    if as_json:
        echo_json(written.to_output())
        return
    echo(f"Wrote {written.path}. To start it, now and from then on:\n")
    for command in written.start_with:
        echo("  ", bold(command))
    echo("\nSentinels will then fire unattended: see `foundry sentinel list`.")
