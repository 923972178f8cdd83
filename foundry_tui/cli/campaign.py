import json
from pathlib import Path

import click

from engine.control import Store
from engine.control.campaigns import controls, missions, report_output
from engine.control.campaigns import definitions as campaign_definitions
from engine.control.campaigns import report as campaign_report
from engine.control.campaigns.controls import Extension
from engine.control.projects import registry
from engine.control.work import queue
from foundry_tui.cli.base import (
    EXIT_NOT_LANDED,
    Group,
    json_flag,
    no_wait_flag,
    origin_option,
    with_store,
)
from foundry_tui.cli.campaign_view import echo_list, echo_mission, echo_report, echo_status
from foundry_tui.cli.output import echo, echo_json, warn
from foundry_tui.cli.progress import leave_running, watch_root
from stores.work.items import State

name_argument = click.argument("name")
reason_option = click.option("--reason", required=True, metavar="TEXT")
cycles_option = click.option(
    "--add-cycles",
    type=click.IntRange(min=0),
    default=0,
    metavar="N",
    help="Authorize more cycles.",
)
usd_option = click.option(
    "--add-usd",
    type=click.FloatRange(0, 1e6),
    default=0,
    metavar="N",
    help="Authorize more dollars.",
)


@click.group(cls=Group)
def campaign() -> None:
    """Pursue a mission, task by task, until its evidence holds."""


async def _show_status(store: Store, name: str, as_json: bool) -> None:
    await leave_running(store)
    found = await missions.mission(store, name)
    echo_json(found.to_output()) if as_json else echo_status(found)


@campaign.command()
@click.argument("name", default="")
@click.option("--project", metavar="NAME", help="Needed if more than one is registered.")
@click.option("--mission", default="", metavar="TEXT")
@click.option("--json", is_flag=True, expose_value=False, hidden=True)
@with_store
async def new(store: Store, name: str, project: str | None, mission: str) -> None:
    """Print a definition to start from. Save it, fill it in, and `campaign add` it."""
    names = [each.name for each in registry.list_projects(store)]
    project = project or (name if name in names else names[0] if len(names) == 1 else None)
    if project is None:
        raise click.UsageError("Say which project with --project.")
    definition = await campaign_definitions.starting_definition(store, project, name, mission)
    echo(json.dumps(definition, indent=2, ensure_ascii=False))


@campaign.command()
@click.argument("file", type=Path)
@json_flag
@with_store
async def add(store: Store, file: Path, as_json: bool) -> None:
    """Check a definition and stage it. Nothing runs until you advance it."""
    added = await campaign_definitions.add(store, campaign_definitions.read_definition(file), file)
    if not added.authorized_by:
        warn("it has no authorized_by owner, so it will escalate instead of running.")
    await _show_status(store, added.name, as_json)


@campaign.command("list")
@json_flag
@with_store
async def list_(store: Store, as_json: bool) -> None:
    """List the campaigns."""
    found = await missions.missions(store)
    echo_json([each.to_brief_output() for each in found]) if as_json else echo_list(found)


@campaign.command()
@name_argument
@json_flag
@with_store
async def show(store: Store, name: str, as_json: bool) -> None:
    """Show a campaign, its cycles, and what you can do."""
    found = await missions.mission(store, name)
    echo_json(found.to_output()) if as_json else echo_mission(found)


@campaign.command()
@name_argument
@json_flag
@with_store
async def report(store: Store, name: str, as_json: bool) -> None:
    """Show time, tokens and cost by stage, and what each planning run decided."""
    found = await campaign_report.report(store, name)
    echo_json(await report_output.as_output(found)) if as_json else echo_report(found)


@campaign.command()
@name_argument
@origin_option
@no_wait_flag
@json_flag
@with_store
async def advance(store: Store, name: str, origin: str | None, no_wait: bool, as_json: bool) -> int:
    """Plan the next cycle. This waits for that; the campaign then goes on by itself."""
    advanced = await controls.advance(store, name, origin)
    item, code = advanced.item, 0
    if not advanced.dispatched:
        what = "a cycle" if item.cycle else "an advance"
        echo(
            f"Campaign '{name}' already has {what} in flight: work item {item.id} ({item.state}).",
            f" Nothing dispatched.\n  next: foundry queue show {item.id}",
            err=as_json,
        )
    else:
        echo(f"Event emitted: {item.root_event_id}", err=as_json)
        if not no_wait and await watch_root(store, item.root_event_id, err=as_json):
            landed = (await queue.detail(store, item.id)).item.state is State.LANDED
            code = 0 if landed else EXIT_NOT_LANDED
    await _show_status(store, name, as_json)
    return code


@campaign.command()
@name_argument
@json_flag
@with_store
async def pause(store: Store, name: str, as_json: bool) -> None:
    """Start no further cycle. One that is under way finishes."""
    await controls.pause(store, name)
    await _show_status(store, name, as_json)


@campaign.command()
@name_argument
@cycles_option
@usd_option
@json_flag
@with_store
async def resume(store: Store, name: str, add_cycles: int, add_usd: float, as_json: bool) -> None:
    """Return a paused or escalated campaign to active."""
    await controls.resume(store, name, Extension(add_cycles, add_usd))
    await _show_status(store, name, as_json)


@campaign.command()
@name_argument
@click.option(
    "--decision", required=True, metavar="TEXT", help="Your ruling, or a choice's number."
)
@cycles_option
@usd_option
@json_flag
@with_store
async def decide(
    store: Store, name: str, decision: str, add_cycles: int, add_usd: float, as_json: bool
) -> None:
    """Record a binding decision. It also answers an escalation."""
    await controls.decide(store, name, decision, Extension(add_cycles, add_usd))
    await _show_status(store, name, as_json)


@campaign.command()
@name_argument
@reason_option
@json_flag
@with_store
async def complete(store: Store, name: str, reason: str, as_json: bool) -> None:
    """Close a campaign whose outcome you have checked yourself."""
    await controls.complete(store, name, reason)
    await _show_status(store, name, as_json)


@campaign.command()
@name_argument
@reason_option
@click.option("--now", is_flag=True, help="Also stop the cycle that is under way.")
@click.option("--discard-work", is_flag=True, help="With --now: do not preserve that cycle's work.")
@json_flag
@with_store
async def cancel(
    store: Store, name: str, reason: str, now: bool, discard_work: bool, as_json: bool
) -> None:
    """Abandon a campaign for good."""
    if discard_work and not now:
        raise click.UsageError("--discard-work needs --now.")
    for item in await controls.cancel(store, name, reason, now=now, discard_work=discard_work):
        await watch_root(store, item.root_event_id, err=True, quiet=True)
    await _show_status(store, name, as_json)
