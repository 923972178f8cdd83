from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import click

from engine.control import Store, buckets
from engine.control.buckets import DEFAULT_GLOB, Bucket, BucketRun, Status
from foundry_tui.cli.base import (
    EXIT_ERROR,
    EXIT_NOT_LANDED,
    Group,
    agent_option,
    json_flag,
    no_wait_flag,
    with_store,
)
from foundry_tui.cli.bucket_view import echo_news, echo_summary, echo_units, units_output
from foundry_tui.cli.held_up import warn_if_held_up
from foundry_tui.cli.output import echo, echo_json, mark, warn
from foundry_tui.cli.progress import leave_running, watch_root
from stores.errors import Refused
from stores.text import counted

F = TypeVar("F", bound=Callable[..., object])


def _naming_a_bucket(command: F) -> F:
    for option in (
        json_flag,
        click.option("--glob", default=DEFAULT_GLOB, show_default=True, help="The units' files."),
        click.option("--units", type=Path, required=True, metavar="DIR", help="Their folder."),
        click.argument("project"),
    ):
        command = option(command)
    return command


@click.group(cls=Group)
def bucket() -> None:
    """Drain a folder of written units onto a branch for review."""


@bucket.command()
@_naming_a_bucket
@with_store
async def validate(store: Store, project: str, units: Path, glob: str, as_json: bool) -> int:
    """Name each fault in the units, changing nothing. Exits 1 if there is one."""
    found = await buckets.validate(Bucket.at(store, project, units, glob))
    if as_json:
        echo_json(units_output(found))
    else:
        for fault in found.faults:
            echo(mark(False), f" {fault}")
        for warning in found.warnings:
            warn(str(warning))
        valid = f"{counted(len(found.units), 'unit')}, {len(found.wanted)} to run. No faults."
        echo(f"{counted(len(found.faults), 'fault')}." if found.faults else valid)
    return EXIT_ERROR if found.faults else 0


@bucket.command()
@_naming_a_bucket
@agent_option
@no_wait_flag
@with_store
async def run(
    store: Store,
    project: str,
    units: Path,
    glob: str,
    agent: str | None,
    no_wait: bool,
    as_json: bool,
) -> int:
    """Run the open units in id order, or rejoin the run that is under way.

    Nothing is pushed. Exits 0 if every unit merged, 3 if not, and 1 if the bucket is invalid.
    """
    named = Bucket.at(store, project, units, glob)
    earlier = await buckets.latest(store, named)
    current = await buckets.start(store, named, agent)
    if current is None:
        echo("No unit is open." + " This is the last run:" * bool(earlier), err=as_json)
        return _report(earlier, as_json, ended=True)
    if earlier and earlier.id == current.id:
        echo(f"Continuing on {current.plan.branch}", err=as_json)
    else:
        await _announce(store, named, current, earlier, as_json)
    await leave_running(store)
    ended = not no_wait and await _watch(store, current, as_json)
    return _report(await buckets.reread(store, current), as_json, ended)


async def _announce(
    store: Store, named: Bucket, begun: BucketRun, earlier: BucketRun | None, err: bool
) -> None:
    for warning in (await buckets.validate(named)).warnings:
        warn(str(warning))
    if earlier and (missing := await buckets.left_behind(store, earlier, begun.plan.branch)):
        warn(f"this run is without {', '.join(missing)}, which {earlier.plan.branch} still holds.")
    echo(f"Running {counted(len(begun.units), 'unit')} onto {begun.plan.branch}", err=err)


async def _watch(store: Store, watched: BucketRun, err: bool) -> bool:
    told: dict[str, Status] = {}

    async def narrate() -> None:
        for standing in (await buckets.reread(store, watched)).units:
            if told.get(standing.unit.id, Status.OPEN) is not standing.status:
                told[standing.unit.id] = standing.status
                echo_news(standing, err)

    return await watch_root(store, watched.id, err=err, narrate=narrate)


def _report(last: BucketRun | None, as_json: bool, ended: bool) -> int:
    if as_json:
        echo_json(last and last.to_output())
    elif last and ended:
        echo()
        echo_summary(last)
    return EXIT_NOT_LANDED if ended and last and not last.all_merged else 0


@bucket.command()
@_naming_a_bucket
@with_store
async def status(store: Store, project: str, units: Path, glob: str, as_json: bool) -> None:
    """Show each unit's status, and the latest run."""
    named = Bucket.at(store, project, units, glob)
    found, last = await buckets.validate(named), await buckets.latest(store, named)
    if as_json:
        echo_json(units_output(found) | {"run": last and last.to_output()})
        return
    echo_units(found)
    for fault in found.faults:
        echo("  ", mark(False), f" {fault}")
    if last:
        echo()
        echo_summary(last)
    await warn_if_held_up(store)


@bucket.command()
@_naming_a_bucket
@with_store
async def stop(store: Store, project: str, units: Path, glob: str, as_json: bool) -> None:
    """End the run after the unit in hand. The rest stay open."""
    named = Bucket.at(store, project, units, glob)
    last = await buckets.latest(store, named)
    if last is None:
        raise Refused(f"{named.folder} has not been run for {project}.")
    await buckets.stop(store, last)
    await leave_running(store)
    if as_json:
        echo_json((await buckets.reread(store, last)).to_output())
    else:
        echo("No further unit will be taken. `foundry queue stop ID` stops the one in hand.")
