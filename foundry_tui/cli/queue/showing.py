"""`foundry queue show`."""

import click

from engine.control import Store
from engine.control.work import queue as ledger
from engine.control.work.overlaps import OverlapFinder
from foundry_tui.cli.base import Command, json_flag, with_store
from foundry_tui.cli.item_view import echo_detail
from foundry_tui.cli.merge_queue_view import overlaps_output
from foundry_tui.cli.output import echo_json


@click.command(cls=Command)
@click.argument("item_id", metavar="ID")
@json_flag
@with_store
async def show(store: Store, item_id: str, as_json: bool) -> None:
    """Show an item's whole record, and what you can do with it."""
    detail = await ledger.detail(store, item_id)
    overlaps = await OverlapFinder(store).among([detail.item])
    if as_json:
        echo_json(detail.to_output() | overlaps_output(overlaps, detail.item.id))
    else:
        echo_detail(detail, overlaps)
