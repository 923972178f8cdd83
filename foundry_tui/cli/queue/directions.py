import click

from engine.control import Store
from engine.control.work import asking, building_on, waiting
from foundry_tui.cli.base import (
    EXIT_NOT_LANDED,
    Command,
    agent_option,
    json_flag,
    no_wait_flag,
    origin_option,
    with_store,
)
from foundry_tui.cli.output import echo, echo_json, mark
from foundry_tui.cli.progress import leave_running, wait_and_report, watch_root
from foundry_tui.cli.queue.controls import ids_argument, report
from foundry_tui.cli.task import text_or_stdin

item_argument = click.argument("item_id", metavar="ID")


@click.command(cls=Command)
@item_argument
@click.option(
    "--objective", required=True, metavar="TEXT", help="The new words. - reads standard input."
)
@origin_option
@json_flag
@with_store
async def edit(
    store: Store, item_id: str, objective: str, origin: str | None, as_json: bool
) -> None:
    """Reword a task that has not started."""
    item = await waiting.reword(store, item_id, text_or_stdin(objective), origin)
    await report(store, [item], as_json)


@click.command(cls=Command)
@ids_argument
@origin_option
@json_flag
@with_store
async def top(store: Store, ids: tuple[str, ...], origin: str | None, as_json: bool) -> None:
    """Make items the next of their lane, in the order given."""
    await report(store, await waiting.move_up(store, ids, origin), as_json)


@click.command(cls=Command)
@item_argument
@click.argument("question")
@agent_option
@no_wait_flag
@json_flag
@with_store
async def ask(
    store: Store, item_id: str, question: str, agent: str | None, no_wait: bool, as_json: bool
) -> int:
    """Have a read-only agent answer a question about an item's work.

    A QUESTION of - is read from standard input. The answer is printed, and kept with the item.
    Exits 3 if the agent gave none.
    """
    inquiry = await asking.ask(store, item_id, text_or_stdin(question), agent)
    await leave_running(store)
    if not no_wait and await watch_root(store, inquiry.id, err=True, quiet=True):
        inquiry = await asking.reread(store, inquiry)
    if as_json:
        echo_json(inquiry.to_output())
    elif inquiry.answer:
        echo(inquiry.answer)
    elif inquiry.failure:
        echo(mark(False), f" No answer: {inquiry.failure}", err=True)
    else:
        echo(f"Asked. `foundry queue show {inquiry.item_id[:11]}` will have the answer.")
    return EXIT_NOT_LANDED if inquiry.failure else 0


@click.command("follow-up", cls=Command)
@item_argument
@click.argument("objective")
@agent_option
@click.option("--no-land", is_flag=True, help="Gate and review it, then leave it for `queue land`.")
@origin_option
@no_wait_flag
@json_flag
@with_store
async def follow_up(
    store: Store,
    item_id: str,
    objective: str,
    agent: str | None,
    no_land: bool,
    origin: str | None,
    no_wait: bool,
    as_json: bool,
) -> int:
    """Start a task that builds on landed work, and is told its history.

    An OBJECTIVE of - is read from standard input.
    """
    item = await building_on.follow_up(
        store, item_id, text_or_stdin(objective), agent=agent, origin=origin, no_land=no_land
    )
    return await wait_and_report(store, [item], no_wait=no_wait, as_json=as_json)
