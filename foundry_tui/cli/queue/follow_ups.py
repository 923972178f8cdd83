from datetime import datetime

import click

from engine.control import Store
from engine.control.work import follow_ups, mending, queue
from engine.control.work.submission import Scheduling
from foundry_tui.cli.base import (
    Command,
    after_option,
    agent_option,
    json_flag,
    no_wait_flag,
    not_before_option,
    origin_option,
    run_on_option,
    with_store,
)
from foundry_tui.cli.output import Styled, echo, indented, warn
from foundry_tui.cli.progress import wait_and_report
from foundry_tui.cli.queue.controls import ids_argument
from stores.text import counted

_attempt_option = click.option(
    "--attempt", type=click.IntRange(min=1), metavar="N", help="Go back to that attempt's work."
)


async def _warn_of_newer_work(
    store: Store, ids: tuple[str, ...], attempt: int | None = None
) -> None:
    """An old id means the old work. It asks nothing, since a script may run at a terminal too."""
    for row in await queue.rows_named(store, ids) if attempt is None else ():
        if (newer := row.overtaken_by) and not newer.state.is_live:
            warn(f"{row.item.id} went on as {newer.id}, whose newer work this leaves out.")


@click.command(cls=Command)
@ids_argument
@click.option("--note", metavar="TEXT", help="For the agent and the reviewer.")
@_attempt_option
@agent_option
@run_on_option
@after_option
@not_before_option
@origin_option
@no_wait_flag
@json_flag
@with_store
async def resume(
    store: Store,
    ids: tuple[str, ...],
    note: str | None,
    attempt: int | None,
    agent: str | None,
    run_on: str | None,
    after: tuple[str, ...],
    not_before: datetime | None,
    origin: str | None,
    no_wait: bool,
    as_json: bool,
) -> int:
    """Try again, from an item's preserved work if it has any. Pending comments go with it."""
    await _warn_of_newer_work(store, ids, attempt)
    scheduling = Scheduling(after, not_before, run_on or None)
    linked = await follow_ups.resume(
        store, ids, note=note, agent=agent, origin=origin, scheduling=scheduling, attempt=attempt
    )
    return await wait_and_report(store, linked, no_wait=no_wait, as_json=as_json)


@click.command(cls=Command)
@ids_argument
@click.option(
    "--decision", required=True, metavar="TEXT", help="Your answer, or an option's number."
)
@origin_option
@no_wait_flag
@json_flag
@with_store
async def decide(
    store: Store,
    ids: tuple[str, ...],
    decision: str,
    origin: str | None,
    no_wait: bool,
    as_json: bool,
) -> int:
    """Answer an item's question, and continue its work."""
    await _warn_of_newer_work(store, ids)
    linked = await follow_ups.decide(store, ids, decision, origin=origin)
    return await wait_and_report(store, linked, no_wait=no_wait, as_json=as_json)


@click.command(cls=Command)
@ids_argument
@_attempt_option
@origin_option
@no_wait_flag
@json_flag
@with_store
async def land(
    store: Store,
    ids: tuple[str, ...],
    attempt: int | None,
    origin: str | None,
    no_wait: bool,
    as_json: bool,
) -> int:
    """Land preserved work on your word. It is rebased and gated first."""
    await _warn_of_newer_work(store, ids, attempt)
    linked = await follow_ups.land(store, ids, origin=origin, attempt=attempt)
    for item in (each for each in linked if not each.aside):  # Those go on as themselves.
        original = await queue.detail(store, str(item.resumes))
        if unsent := original.pending_comments:
            warn(f"{counted(len(unsent), 'comment')} on {original.item.id} will stay unsent.")
        if defect := original.episode.defect_of(attempt):
            over = Styled(f"Landing {original.item.id} over a defect:", "yellow")
            echo(over, "\n", indented(defect, 2), err=as_json)
    return await wait_and_report(store, linked, no_wait=no_wait, as_json=as_json)


@click.command(cls=Command)
@ids_argument
@click.option("--reason", required=True, metavar="TEXT", help="Goes into the commit message.")
@origin_option
@no_wait_flag
@json_flag
@with_store
async def revert(
    store: Store,
    ids: tuple[str, ...],
    reason: str,
    origin: str | None,
    no_wait: bool,
    as_json: bool,
) -> int:
    """Undo a landing with a new commit, which is gated like any other."""
    linked = await follow_ups.revert(store, ids, reason, origin=origin)
    return await wait_and_report(store, linked, no_wait=no_wait, as_json=as_json)


@click.command(cls=Command)
@click.argument("item_id", metavar="ID")
@agent_option
@origin_option
@no_wait_flag
@json_flag
@with_store
async def mend(
    store: Store, item_id: str, agent: str | None, origin: str | None, no_wait: bool, as_json: bool
) -> int:
    """Start a task to mend the red trunk that is holding an item up."""
    task = await mending.mend_trunk(store, item_id, agent=agent, origin=origin)
    return await wait_and_report(store, [task], no_wait=no_wait, as_json=as_json)
