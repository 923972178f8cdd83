import click

from engine.control import Store
from engine.control.work import item_controls
from engine.control.work import queue as ledger
from foundry_tui.cli.base import (
    EXIT_ERROR,
    Command,
    json_flag,
    no_wait_flag,
    origin_option,
    with_store,
)
from foundry_tui.cli.output import dim, echo, echo_json
from foundry_tui.cli.progress import leave_running, watch_root
from foundry_tui.cli.row_view import state_of
from stores.errors import FoundryError
from stores.work.items import Section, WorkItem

ids_argument = click.argument("ids", metavar="ID...", nargs=-1, required=True)


async def report(store: Store, changed: list[WorkItem], as_json: bool) -> None:
    await leave_running(store)
    if as_json:
        shown = [(await ledger.detail(store, item.id)).to_output() for item in changed]
        echo_json(shown[0] if len(shown) == 1 else shown)
        return
    for item in changed:
        kept = item.outcome.preservation_ref
        echo(
            f"{item.id}  ",
            state_of(item),
            f"  {item.reason}",
            f" (work kept on {kept})" if kept else "",
        )


@click.command(cls=Command)
@ids_argument
@origin_option
@json_flag
@with_store
async def hold(store: Store, ids: tuple[str, ...], origin: str | None, as_json: bool) -> None:
    """Keep queued items from starting."""
    await report(store, await item_controls.hold(store, ids, origin), as_json)


@click.command(cls=Command)
@ids_argument
@origin_option
@json_flag
@with_store
async def release(store: Store, ids: tuple[str, ...], origin: str | None, as_json: bool) -> None:
    """Requeue items that are held, or stranded by a dependency."""
    await report(store, await item_controls.release(store, ids, origin), as_json)


@click.command(cls=Command)
@ids_argument
@origin_option
@json_flag
@with_store
async def cancel(store: Store, ids: tuple[str, ...], origin: str | None, as_json: bool) -> None:
    """Withdraw items that have not started."""
    await report(store, await item_controls.cancel(store, ids, origin), as_json)


@click.command(cls=Command)
@ids_argument
@click.option("--reason", required=True, metavar="TEXT", help="Why nothing more is owed.")
@origin_option
@json_flag
@with_store
async def close(
    store: Store, ids: tuple[str, ...], reason: str, origin: str | None, as_json: bool
) -> None:
    """Give up on open work, with all that is linked to it. Its branches stay."""
    closed = await item_controls.close(store, ids, reason, origin)
    await report(store, closed, as_json)
    for item in [] if as_json else closed:
        row = (await ledger.detail(store, item.id)).row
        together = item_controls.closed_together(item, row.piece)
        if others := [it.id for it in together if it not in closed]:
            echo(dim(f"  Closed with it: {', '.join(others)}"))
        elif row.lead.state.section is not Section.SETTLED:
            echo(dim(f"  The rest of this work is {row.lead.state}, as {row.lead.id}."))


@click.command(cls=Command)
@ids_argument
@origin_option
@no_wait_flag
@json_flag
@with_store
async def stop(
    store: Store, ids: tuple[str, ...], origin: str | None, no_wait: bool, as_json: bool
) -> None:
    """Stop running items, and preserve what they have done."""
    stopping = await item_controls.stop(store, ids, origin)
    for item in [] if no_wait else stopping:
        await watch_root(store, item.root_event_id, err=True, quiet=True)
    await report(store, [(await ledger.detail(store, item.id)).item for item in stopping], as_json)


@click.command(cls=Command)
@json_flag
@with_store
async def reconcile(store: Store, as_json: bool) -> int:
    """Compare the queue with each repository, and settle what trunk already holds."""
    from engine.control.activity import (
        emit,
        feed,  # Loads every formation.
    )

    root = await emit.reconcile(store)
    if not await watch_root(store, root.id, err=True, quiet=True):
        return 0
    report = await feed.result_of(store, root.id, "work_reconcile_completed")
    if report is None:
        raise FoundryError(f"Reconciling failed. `foundry trace {root.id}` shows why.")
    if as_json:
        echo_json(report.payload)
    else:
        echo(report.payload["markdown"].rstrip())
    return 0 if report.payload["success"] else EXIT_ERROR
