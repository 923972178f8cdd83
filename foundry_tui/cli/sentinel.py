import json
from datetime import datetime

import click

from engine.control import Store
from engine.control.activity import feed
from engine.control.activity.emit import parse_payload
from engine.control.upkeep import schedule, sentinels
from engine.control.upkeep.schedule import Scheduled
from foundry_tui.cli.base import (
    EXIT_NOT_LANDED,
    Group,
    json_flag,
    no_wait_flag,
    throttle_option,
    with_store,
)
from foundry_tui.cli.output import Cell, bold, dim, echo, echo_fields, echo_json, echo_table, warn
from foundry_tui.cli.progress import leave_running, watch_root
from foundry_tui.schedule_wording import description, tally, verdict, when
from stores.events import Throttle

_NOBODY_FIRES = (
    "Nothing fires until `foundry` or `foundry headless` runs. See `foundry service install`."
)


@click.group(cls=Group)
def sentinel() -> None:
    """Schedule events. They fire while `foundry` or `foundry headless` runs."""


@sentinel.command("list")
@json_flag
@with_store
async def list_(store: Store, as_json: bool) -> None:
    """List the sentinels, with the next firing and how the last one went."""
    found = await schedule.list_sentinels(store)
    if as_json:
        echo_json([each.to_output() for each in found])
    elif found:
        heading: list[Cell] = [*map(bold, ("Name", "Schedule", "Next", "Last", "Skipped since"))]
        echo_table([heading, *map(_row, found)])
        _say_if_nothing_fires(store, *found)
    else:
        echo("There are no sentinels. `foundry sentinel add` makes one.")


@sentinel.command()
@click.argument("name")
@json_flag
@with_store
async def show(store: Store, name: str, as_json: bool) -> None:
    """Show one sentinel and its recent firings."""
    found = await schedule.get_sentinel(store, name)
    if as_json:
        echo_json(found.to_output())
        return
    emit = found.sentinel.emit
    echo_fields(
        [
            ("Name", found.sentinel.name),
            ("Schedule", found.sentinel.schedule.cron),
            ("Emits", emit.event_type),
            ("Project", emit.project),
            ("Throttle", emit.throttle),
            ("Payload", json.dumps(emit.payload, ensure_ascii=False)),
            ("Next", _in_full(found.next_fire_at)),
        ]
    )
    if found.recent:
        echo("\n", bold("Recent firings"))
        rows: list[list[Cell]] = [
            [_in_full(it.firing.at), verdict(it), description(it), dim(it.firing.event_id or "")]
            for it in found.recent
        ]
        echo_table(rows, indent="  ")
    _say_if_nothing_fires(store, found)


@sentinel.command()
@click.argument("name")
@with_store
async def enable(store: Store, name: str) -> None:
    """Let a sentinel fire."""
    _say_next(store, await sentinels.set_enabled(store, name, True))


@sentinel.command()
@click.argument("name")
@with_store
async def disable(store: Store, name: str) -> None:
    """Keep a sentinel from firing."""
    await sentinels.set_enabled(store, name, False)
    echo(f"{name}: disabled")


@sentinel.command()
@click.argument("name")
@click.option("--cron", required=True, help="Five fields, or six with seconds first. Local time.")
@click.option("--event", required=True, metavar="TYPE", help="The event to emit.")
@click.option("--project", default="system", show_default=True, metavar="NAME")
@click.option("--payload", default="{}", metavar="JSON")
@throttle_option
@with_store
async def add(
    store: Store, name: str, cron: str, event: str, project: str, payload: str, throttle: Throttle
) -> None:
    """Add a sentinel."""
    body = parse_payload(payload)
    added = await sentinels.add(store, name, cron, event, project, body, throttle)
    _say_next(store, added)
    if doubt := sentinels.warning_for(added.sentinel):
        warn(doubt)


@sentinel.command()
@click.argument("name")
@with_store
async def remove(store: Store, name: str) -> None:
    """Remove a sentinel. A built-in one does not come back by itself."""
    removed = await sentinels.remove(store, name)
    echo(f"Removed {name}, which emitted {removed.emit.event_type} at `{removed.schedule.cron}`.")


@sentinel.command()
@click.argument("name")
@no_wait_flag
@json_flag
@with_store
async def run(store: Store, name: str, no_wait: bool, as_json: bool) -> int:
    """Fire a sentinel now, even a disabled one."""
    event = await sentinels.run_now(store, name)
    echo(f"Fired {name}: {event.id}", err=as_json)
    await leave_running(store)
    waited = not no_wait and await watch_root(store, event.id, err=as_json)
    found = await schedule.get_sentinel(store, name)
    if as_json:
        echo_json(found.to_output())
    elif waited and found.last and found.last.result:
        echo(f"{verdict(found.last)}: {found.last.result.summary}")
    return EXIT_NOT_LANDED if waited and not await feed.succeeded(store, event.id) else 0


def _row(it: Scheduled) -> list[Cell]:
    return [
        it.sentinel.name,
        it.sentinel.schedule.cron,
        when(it.next_fire_at) if it.next_fire_at else dim("disabled"),
        f"{when(it.last.firing.at)} {verdict(it.last)}" if it.last else dim("never"),
        tally(it.skipped) if it.skipped else "",
    ]


def _say_next(store: Store, it: Scheduled) -> None:
    echo(f"{it.sentinel.name}: next {_in_full(it.next_fire_at)}")
    _say_if_nothing_fires(store, it)


def _say_if_nothing_fires(store: Store, *these: Scheduled) -> None:
    if any(it.sentinel.enabled for it in these) and not schedule.firing_engine(store):
        echo(dim(_NOBODY_FIRES), err=True)


def _in_full(moment: datetime | None) -> str:
    return "disabled" if moment is None else f"{moment.astimezone():%Y-%m-%d %H:%M:%S %Z}"
