import click

from engine.control import Store
from engine.control.work import messages, queue
from foundry_tui import message_wording
from foundry_tui.cli.base import Command, json_flag, with_store
from foundry_tui.cli.output import echo, echo_json
from foundry_tui.cli.progress import leave_running
from stores.text import one_line


@click.command(cls=Command)
@click.argument("item_id", metavar="ID")
@click.argument("text")
@click.option("--now", is_flag=True, help="Interrupt what it is running, and carry on with this.")
@json_flag
@with_store
async def tell(store: Store, item_id: str, text: str, now: bool, as_json: bool) -> None:
    """Send a message to a queued or running item's agent. It binds the reviewer too."""
    [message] = await messages.tell(store, [item_id], text, now=now)
    await leave_running(store)
    detail = await queue.detail(store, message.item_id)
    if as_json:
        echo_json(detail.to_output())
        return
    if message.answers:
        echo(f"That answers: {one_line(message.answers, 200)}")
    echo(f"Sent to {message.item_id}. {message_wording.outlook(message, detail.item)}")
