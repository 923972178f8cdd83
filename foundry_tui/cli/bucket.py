"""`foundry bucket`, and a bucket in words."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import click

from engine.control import Store
from engine.control.work import buckets
from engine.control.work.buckets import (
    DEFAULT_GLOB,
    DEFAULT_PREFIX,
    UNDER_WAY,
    UNFINISHED,
    Bucket,
    BucketRun,
    RunTerms,
    UnitFolder,
    UnitProgress,
    UnitStatus,
)
from foundry_tui.cli.base import (
    EXIT_ERROR,
    EXIT_NOT_LANDED,
    Group,
    agent_option,
    json_flag,
    no_wait_flag,
    repairs_option,
    with_store,
)
from foundry_tui.cli.held_up import warn_if_held_up
from foundry_tui.cli.output import Cell, bold, dim, echo, echo_json, echo_table, mark, warn
from foundry_tui.cli.progress import leave_running, watch_root
from stores.errors import Refused
from stores.record import Json
from stores.text import counted, one_line

_HEADINGS = {
    UnitStatus.MERGED: ("MERGED", "each can be reverted by its own merge commit"),
    UnitStatus.REJECTED: ("REVIEW-REJECTED", ""),
    UnitStatus.BLOCKED: ("BLOCKED", ""),
    UnitStatus.FAILED: ("FAILED", ""),
    UnitStatus.CONFLICT: ("MERGE CONFLICTS", "yours to resolve"),
    UnitStatus.ESCALATED: ("ESCALATIONS", "the reviewer gave no usable verdict"),
}
_REASON = 200
F = TypeVar("F", bound=Callable[..., object])


def units_output(found: UnitFolder) -> Json:
    return {
        "valid": not found.faults,
        "faults": [{"file": it.file, "message": it.message} for it in found.faults],
        "warnings": [{"file": it.file, "message": it.message} for it in found.warnings],
        "units": [
            {
                "id": unit.id,
                "title": unit.keys.title,
                "status": unit.keys.status,
                "depends_on": unit.keys.depends_on,
                "foundry_skip": bool(unit.keys.foundry_skip),
            }
            for unit in found.units
        ],
    }


def echo_units(found: UnitFolder) -> None:
    rows: list[list[Cell]] = [
        [
            bold(unit.id),
            one_line(unit.keys.status) + " (skipped)" * bool(unit.keys.foundry_skip),
            one_line(unit.keys.title, 80),
        ]
        for unit in found.units
    ]
    echo_table(rows, indent="  ")


def echo_unit(entry: UnitProgress, err: bool) -> None:
    status = entry.status
    lead = dim("·") if status in UNDER_WAY else mark(status is UnitStatus.MERGED)
    about = entry.reason if status in UNFINISHED else entry.unit.title
    echo("  ", lead, f" {entry.unit.id}  {status:<20}", dim(one_line(about, 100)), err=err)


def echo_summary(run: BucketRun) -> None:
    branch = run.plan.branch
    state = "HALTED" if run.halted else "COMPLETE" if run.finished_at else "IN PROGRESS"
    echo(bold(f"FOUNDRY — RUN {state}"), f": {run.halted}" if run.halted else "")
    echo(f"Bucket branch: {branch}   ", dim("(NOT pushed — local only)"), "\n")
    for status, (heading, note) in _HEADINGS.items():
        _echo_group(heading, [it for it in run.units if it.status is status], note)
    if rest := [it for it in run.units if it.status not in _HEADINGS]:
        _echo_group("STILL TO DO", rest, "")
    if run.finished_at:
        echo(f"\nReview {branch}, and push it by hand.")
    if any(run.tally[status] for status in UNFINISHED):
        echo("No unit is retried. `foundry queue open` lists what needs you.")


def _echo_group(heading: str, members: list[UnitProgress], note: str) -> None:
    echo(bold(f"{heading} ({len(members)}):"), dim(f"   {note}" if members and note else ""))
    for it in members:
        commit = it.item.outcome.landed_commit if it.item else None
        if it.status is UnitStatus.MERGED and commit:
            echo(f"  - {it.unit.id} {commit[:12]} ", dim(one_line(it.unit.title, 80)))
        elif it.status in _HEADINGS:
            item = f" ({it.item.id[:11]})" if it.item else ""
            echo(f"  - {it.unit.id} — {one_line(it.reason, _REASON)}", dim(item))
        else:
            echo(f"  - {it.unit.id} — {it.status}")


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
@repairs_option
@click.option("--verifier", metavar="COMMAND", help="Each unit must pass it, besides the gates.")
@click.option("--risk-tier", metavar="TIER", help="Such as low or high. The agents are told.")
@click.option("--branch-prefix", metavar="PREFIX", help=f"In place of {DEFAULT_PREFIX}.")
@click.option("--date", "day", metavar="YYYYMMDD", help="In the branch's name, in place of today.")
@no_wait_flag
@with_store
async def run(
    store: Store,
    project: str,
    units: Path,
    glob: str,
    agent: str | None,
    repairs: int | None,
    verifier: str | None,
    risk_tier: str | None,
    branch_prefix: str | None,
    day: str | None,
    no_wait: bool,
    as_json: bool,
) -> int:
    """Run the open units in id order, or rejoin the run that is under way.

    Nothing is pushed. Exits 0 if every unit merged, 3 if not, and 1 if the bucket is invalid.
    """
    named = Bucket.at(store, project, units, glob)
    earlier = await buckets.latest(store, named)
    terms = RunTerms(
        verifier, risk_tier, branch_prefix, None if day is None else buckets.day_from(day)
    )
    current = await buckets.start(store, named, agent, repairs, terms)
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
    told: dict[str, UnitStatus] = {}

    async def narrate() -> None:
        for entry in (await buckets.reread(store, watched)).units:
            if told.get(entry.unit.id, UnitStatus.OPEN) is not entry.status:
                told[entry.unit.id] = entry.status
                echo_unit(entry, err)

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
