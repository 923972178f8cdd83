import click

from engine.control import Store
from engine.control.alerts import send_test
from foundry_tui.cli.base import Group, json_flag, with_store
from foundry_tui.cli.upkeep import report


@click.group(cls=Group)
def alerts() -> None:
    """Hear elsewhere of what needs you. notifications.json says where."""


@alerts.command()
@json_flag
@with_store
async def test(store: Store, as_json: bool) -> int:
    """Send a test alert to every target. Exits 1 if one did not take it."""
    return report(await send_test(store), as_json)
