import asyncio
import signal

import click

from engine.control import Store
from engine.control.host import webhook as listener
from engine.control.host.engines import engine_status
from engine.control.work import queue, reviews
from foundry_tui.cli.base import (
    EXIT_NOT_LANDED,
    Command,
    agent_option,
    json_flag,
    no_wait_flag,
    with_store,
)
from foundry_tui.cli.item_view import echo_outcome
from foundry_tui.cli.output import echo, echo_json, mark, warn
from foundry_tui.cli.progress import leave_running, watch_root
from stores import times
from stores.work.items import State


@click.command(cls=Command)
@click.argument("project")
@click.option(
    "--pr",
    "number",
    type=click.IntRange(1, 2**31 - 1),
    required=True,
    metavar="N",
    help="The pull request's number.",
)
@click.option("--again", is_flag=True, help="Even if its newest commit has been reviewed.")
@agent_option
@no_wait_flag
@json_flag
@with_store
async def review(
    store: Store,
    project: str,
    number: int,
    again: bool,
    agent: str | None,
    no_wait: bool,
    as_json: bool,
) -> int:
    """Gate and review anyone's pull request. The result is posted as comments and a status.

    A stranger's code runs only in a sandbox. Exits 3 unless the pull request passes.
    """
    item = await reviews.review(store, project, number, agent=agent, again=again)
    echo(f"Queued {item.id} in {item.project}", err=as_json)
    await leave_running(store)
    waited = not no_wait and await watch_root(store, item.root_event_id, err=as_json)
    detail, passed = await queue.detail(store, item.id), await reviews.passed(store, item)
    if as_json:
        echo_json(detail.to_output() | ({"passed": passed} if waited else {}))
    elif waited:
        if detail.run and detail.run.review:
            echo(f"\n{detail.run.review}")
        if detail.item.state is State.LANDED:  # To say so would read as if it had been merged.
            echo("\n", mark(bool(passed)), f" {detail.item.reason}")
        else:
            echo_outcome(detail)
    return EXIT_NOT_LANDED if waited and not passed else 0


@click.command(cls=Command)
@click.option(
    "--listen",
    "address",
    default=listener.USUAL_ADDRESS,
    show_default=True,
    metavar="[HOST:]PORT",
    help="Without a host, only this machine can reach it.",
)
@with_store
async def webhook(store: Store, address: str) -> None:
    """Listen for webhooks: a forge's, which hurry the next poll, and those of triggers.

    A forge signs with FOUNDRY_WEBHOOK_SECRET. A delivery to /hooks/NAME is signed with
    FOUNDRY_TRIGGER_SECRET.
    """
    stopping = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopping.set)
    async with listener.listening(store, address, _note, lambda: leave_running(store)) as url:
        _note(f"listening on {url}")
        if engine_status(store) is None:
            warn("no engine is running. Only `foundry` and `foundry headless` keep polling.")
        await stopping.wait()


def _note(text: str) -> None:
    echo(f"{times.now().astimezone():%Y-%m-%d %H:%M:%S} {text}")
