import click

from engine.control import Store
from engine.control.work import comments as control
from engine.control.work import queue
from foundry_tui.cli.base import Command, json_flag, no_wait_flag, origin_option, with_store
from foundry_tui.cli.item_view import echo_comments, how_to_send
from foundry_tui.cli.output import dim, echo, echo_json
from foundry_tui.cli.progress import wait_and_report


@click.command(cls=Command)
@click.argument("item_id", metavar="ID")
@click.argument("location", metavar="PATH:LINE")
@click.argument("text")
@click.option("--removed", is_flag=True, help="The line is one that the change removes.")
@click.option("--attempt", type=click.IntRange(min=1), metavar="N", help="As that attempt left it.")
@json_flag
@with_store
async def comment(
    store: Store,
    item_id: str,
    location: str,
    text: str,
    removed: bool,
    attempt: int | None,
    as_json: bool,
) -> None:
    """Comment on a line of an item's work, or on lines such as app.py:12-15.

    The next `queue resume` sends all pending comments, each with its lines quoted.
    """
    kept = await control.add_at(store, item_id, location, text, attempt=attempt, removed=removed)
    if as_json:
        echo_json(kept.to_output())
    else:
        echo_comments([kept])
        echo(dim(how_to_send(await queue.detail(store, item_id))))


@click.command(cls=Command)
@click.argument("item_id", metavar="ID")
@click.option("--reword", type=(int, str), metavar="N TEXT", help="Gives comment N a new text.")
@click.option("--remove", type=int, metavar="N", multiple=True, help="Repeatable.")
@click.option("--send", is_flag=True, help="Also to work that is running or has landed.")
@origin_option
@no_wait_flag
@json_flag
@with_store
async def comments(
    store: Store,
    item_id: str,
    reword: tuple[int, str] | None,
    remove: tuple[int, ...],
    send: bool,
    origin: str | None,
    no_wait: bool,
    as_json: bool,
) -> int:
    """List, reword, remove or send an item's pending comments."""
    if reword:
        await control.reword(store, item_id, *reword)
    if remove:
        await control.remove(store, item_id, *remove)
    if send:
        item = await control.send(store, item_id, origin=origin)
        return await wait_and_report(store, [item], no_wait=no_wait, as_json=as_json)
    detail = await queue.detail(store, item_id)
    if as_json:
        echo_json([each.to_output() for each in detail.pending_comments])
    elif detail.pending_comments:
        echo_comments(detail.pending_comments)
        echo(dim(how_to_send(detail)))
    else:
        echo("It has no pending comments.", err=True)
    return 0
