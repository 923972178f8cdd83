import asyncio
from contextlib import aclosing
from datetime import timedelta

import click

from engine.control import Store
from engine.control.host import providers
from engine.control.work import pacing as controls
from engine.control.work.pacing import PacedItem
from foundry_tui import wording
from foundry_tui.cli.base import (
    DURATION,
    EXIT_ERROR,
    Group,
    json_flag,
    may_start_engine,
    one_of,
    origin_option,
    with_store,
)
from foundry_tui.cli.held_up import warn_if_held_up
from foundry_tui.cli.output import bold, dim, echo, echo_json, echo_table
from foundry_tui.cli.progress import leave_running
from stores.work.items import Lane

lane_option = click.option("--lane", type=one_of([*Lane, "all"]), help="All of them, if not given.")


@click.group(cls=Group)
def pacing() -> None:
    """See why work waits, and pause what starts next."""


@pacing.command()
@json_flag
@with_store
async def show(store: Store, as_json: bool) -> None:
    """Show the limits, what runs, and why the rest waits."""
    view = await controls.show(store)
    await warn_if_held_up(store)
    if as_json:
        echo_json(view.to_output())
        return
    parallel = ", ".join(f"{most} in {name}" for name, most in view.parallel.items())
    echo(
        f"Limits: {view.running} of {view.max_running} running on this host;",
        " one item per repository",
        f", but {parallel}" if parallel else "",
    )
    if view.on_pools:
        echo(f"On pools, which `foundry hosts` shows: {view.on_pools}")
    if view.merging:
        echo(f"In a merge queue, and holding no slot: {view.merging}")
    echo(f"Gates: at most {view.max_gates} at once")
    _echo_paused(view.paused_lanes)
    for outage in view.provider_outages:
        echo(outage.reason)
    for heading, group in (("Running", view.running_items), ("Waiting", view.waiting_items)):
        echo("\n", bold(heading))
        rows = [
            [
                it.id,
                it.project,
                _held(it),
                it.kind,
                it.lane,
                it.state,
                wording.stamp(it.since),
                it.reason,
            ]
            for it in group
        ]
        echo_table(rows or [[dim("(none)")]], indent="  ")


@pacing.command()
@lane_option
@origin_option
@with_store
async def pause(store: Store, lane: str | None, origin: str | None) -> None:
    """Start nothing new in a lane. Running work carries on."""
    _echo_paused(await controls.pause(store, _lanes(lane), origin))


@pacing.command()
@lane_option
@click.option("--provider", metavar="NAME", help="Clear this provider's outage instead.")
@origin_option
@with_store
async def resume(store: Store, lane: str | None, provider: str | None, origin: str | None) -> None:
    """Let a lane, or a provider, start work again."""
    if provider:
        was_down = await providers.restore(store, provider, origin)
        echo(f"{provider} is available again." if was_down else f"{provider} had no outage.")
    if lane or not provider:
        _echo_paused(await controls.resume(store, _lanes(lane), origin))
    await leave_running(store)


@pacing.command()
@click.option("--timeout", type=DURATION, help="Give up after this long, and exit 1.")
@origin_option
@with_store
async def drain(store: Store, timeout: timedelta | None, origin: str | None) -> int:
    """Pause every lane, and wait until nothing runs."""
    async with aclosing(controls.drain(store, origin, start_engine=may_start_engine())) as reports:
        running = (await anext(reports)).running
        if running:
            echo(dim(f"Waiting for {', '.join(item.id for item in running)}"), err=True)
        try:
            async with asyncio.timeout(None if timeout is None else timeout.total_seconds()):
                while running:
                    report = await anext(reports)
                    running = report.running
                    for item in report.settled:
                        echo(f"settled {item.id}: {item.state} — {item.reason}")
        except TimeoutError:
            echo("still running after the timeout:")
            echo_table([[item.id, item.project, item.kind] for item in running], indent="  ")
            return EXIT_ERROR
    echo("Nothing is running. Every lane stays paused until `foundry pacing resume`.")
    return 0


def _lanes(name: str | None) -> tuple[Lane, ...]:
    return tuple(Lane) if name is None or name == "all" else (Lane(name),)


def _echo_paused(lanes: tuple[Lane, ...]) -> None:
    echo(f"Paused lanes: {', '.join(lanes) or 'none'}")


def _held(item: PacedItem) -> str:
    if not item.reserved:
        return item.repository
    return f"{item.repository} (and {', '.join(item.reserved)}{' if free' * item.reserved_if_free})"
