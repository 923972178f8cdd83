import json

import click

from engine.control import Store
from engine.control.upkeep import schedule, triggers
from engine.control.upkeep.triggers import Standing
from foundry_tui.cli.base import Group, agent_option, json_flag, with_store
from foundry_tui.cli.output import Cell, bold, dim, echo, echo_fields, echo_json, echo_table, warn
from foundry_tui.cli.workflow import variables_option
from foundry_tui.schedule_wording import (
    causes,
    change_in,
    description,
    rules_of,
    state_of,
    verdict,
    when,
)
from stores.text import one_line


@click.group(cls=Group)
def trigger() -> None:
    """Let a workflow start by itself, on what its `on` names."""


@trigger.command("list")
@json_flag
@with_store
async def list_(store: Store, as_json: bool) -> None:
    """List the triggers, and the home's workflows that could be switched on."""
    found = await triggers.listing(store)
    if as_json:
        echo_json([each.to_output() for each in found])
    elif found:
        heading: list[Cell] = [*map(bold, ("Name", "State", "Starts on", "Last"))]
        echo_table([heading, *map(_row, found)])
    else:
        echo("There are no triggers. Give a workflow an `on`, then `foundry trigger enable` it.")


@trigger.command()
@click.argument("name")
@json_flag
@with_store
async def show(store: Store, name: str, as_json: bool) -> None:
    """Show one trigger and its recent firings."""
    found = await triggers.get(store, name)
    if as_json:
        echo_json(found.to_output())
        return
    _describe(store, found)
    if found.recent:
        echo("\n", bold("Recent firings"))
        rows: list[list[Cell]] = [
            [
                when(it.firing.at),
                verdict(it),
                description(it),
                dim((it.result and it.result.item_id) or ""),
            ]
            for it in found.recent
        ]
        echo_table(rows, indent="  ")


@trigger.command()
@click.argument("file_or_name")
@click.option("--project", metavar="NAME", help="Needed the first time.")
@variables_option
@agent_option
@json_flag
@with_store
async def enable(
    store: Store,
    file_or_name: str,
    project: str | None,
    variables: tuple[tuple[str, str], ...],
    agent: str | None,
    as_json: bool,
) -> None:
    """Switch a workflow on, as its file is now. Do it again to take up an edit."""
    enabled = await triggers.enable(store, file_or_name, project, dict(variables), agent)
    if as_json:
        echo_json(enabled.to_output())
    else:
        _describe(store, enabled)
    for doubt in triggers.doubts_about(enabled):
        warn(doubt)


@trigger.command()
@click.argument("name")
@with_store
async def disable(store: Store, name: str) -> None:
    """Switch one off. Runs that it has queued stay queued."""
    echo(f"{(await triggers.disable(store, name)).name}: off")


@trigger.command()
@click.argument("name")
@with_store
async def remove(store: Store, name: str) -> None:
    """Forget a trigger, with its variables and firings. Its file stays."""
    echo(f"Removed {(await triggers.remove(store, name)).name}.")


def _row(it: Standing) -> list[Cell]:
    last = f"{when(it.last.firing.at)} {verdict(it.last)}" if it.last else dim("never")
    return [it.name, state_of(it), one_line(causes(it), 50), last]


def _describe(store: Store, it: Standing) -> None:
    given = it.trigger and it.trigger.vars
    echo_fields(
        [
            ("Name", it.name),
            ("State", state_of(it)),
            ("File", it.file),
            *rules_of(it),
            ("Variables", json.dumps(given, ensure_ascii=False) if given else None),
            ("Agent", it.trigger and it.trigger.agent),
            ("Next", it.next_fire_at and when(it.next_fire_at)),
        ]
    )
    if not it.enabled:
        return
    if it.changed:
        warn(f"{change_in(it)} `foundry trigger enable {it.name}` takes that up.")
    if any(on.schedule or on.forge for on in it.on) and not schedule.firing_engine(store):
        echo(dim("Schedules and forges need `foundry` or `foundry headless` running."), err=True)
    for hook in (on.webhook for on in it.on if on.webhook):
        echo(dim(f"`foundry webhook` takes its deliveries, at /hooks/{hook}."), err=True)
