import json

import click

from engine.control import Store, sentinels
from engine.control.sentinels import Scheduled
from foundry_tui.cli.base import Group, json_flag, with_store
from foundry_tui.cli.output import Cell, bold, echo, echo_fields, echo_json, echo_table


@click.group(cls=Group)
def sentinel() -> None:
    """See and switch scheduled events. They fire while `foundry` or `foundry headless` runs."""


@sentinel.command("list")
@json_flag
@with_store
async def list_(store: Store, as_json: bool) -> None:
    """List the sentinels."""
    found = sentinels.list_sentinels(store)
    if as_json:
        echo_json([each.to_output() for each in found])
        return
    heading: list[Cell] = [*map(bold, ("Name", "Schedule", "Emits", "Next"))]
    rows = [
        [it.sentinel.name, it.sentinel.schedule.cron, it.sentinel.emit.event_type, _next(it)]
        for it in found
    ]
    echo_table([heading, *rows])


@sentinel.command()
@click.argument("name")
@json_flag
@with_store
async def show(store: Store, name: str, as_json: bool) -> None:
    """Show one sentinel."""
    found = sentinels.get_sentinel(store, name)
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
            ("Next", _next(found)),
        ]
    )


@sentinel.command()
@click.argument("name")
@with_store
async def enable(store: Store, name: str) -> None:
    """Let a sentinel fire."""
    echo(f"{name}: next {_next(await sentinels.set_enabled(store, name, True))}")


@sentinel.command()
@click.argument("name")
@with_store
async def disable(store: Store, name: str) -> None:
    """Keep a sentinel from firing."""
    echo(f"{name}: {_next(await sentinels.set_enabled(store, name, False))}")


def _next(scheduled: Scheduled) -> str:
    due = scheduled.next_fire_at
    return "disabled" if due is None else f"{due:%Y-%m-%d %H:%M %Z}"
