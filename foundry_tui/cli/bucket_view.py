"""A bucket in words."""

from engine.control.buckets import UNDER_WAY, UNFINISHED, BucketRun, Standing, Status, Survey
from foundry_tui.cli.output import Cell, bold, dim, echo, echo_table, mark
from stores.record import Json
from stores.text import one_line

_HEADINGS = {
    Status.MERGED: ("MERGED", "each can be reverted by its own merge commit"),
    Status.REJECTED: ("REVIEW-REJECTED", ""),
    Status.BLOCKED: ("BLOCKED", ""),
    Status.FAILED: ("FAILED", ""),
    Status.CONFLICT: ("MERGE CONFLICTS", "yours to resolve"),
    Status.ESCALATED: ("ESCALATIONS", "the reviewer gave no usable verdict"),
}
_REASON = 200


def units_output(found: Survey) -> Json:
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


def echo_units(found: Survey) -> None:
    rows: list[list[Cell]] = [
        [
            bold(unit.id),
            one_line(unit.keys.status) + " (skipped)" * bool(unit.keys.foundry_skip),
            one_line(unit.keys.title, 80),
        ]
        for unit in found.units
    ]
    echo_table(rows, indent="  ")


def echo_news(standing: Standing, err: bool) -> None:
    status = standing.status
    lead = dim("·") if status in UNDER_WAY else mark(status is Status.MERGED)
    about = standing.reason if status in UNFINISHED else standing.unit.title
    echo("  ", lead, f" {standing.unit.id}  {status:<20}", dim(one_line(about, 100)), err=err)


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


def _echo_group(heading: str, members: list[Standing], note: str) -> None:
    echo(bold(f"{heading} ({len(members)}):"), dim(f"   {note}" if members and note else ""))
    for it in members:
        commit = it.item.outcome.landed_commit if it.item else None
        if it.status is Status.MERGED and commit:
            echo(f"  - {it.unit.id} {commit[:12]} ", dim(one_line(it.unit.title, 80)))
        elif it.status in _HEADINGS:
            item = f" ({it.item.id[:11]})" if it.item else ""
            echo(f"  - {it.unit.id} — {one_line(it.reason, _REASON)}", dim(item))
        else:
            echo(f"  - {it.unit.id} — {it.status}")
