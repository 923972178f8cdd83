import sys
from pathlib import Path

import click

from engine.control import Store
from engine.control.importing import ImportReport, OldHome
from foundry_tui.cli.base import EXIT_ERROR, Command, json_flag, with_store
from foundry_tui.cli.output import Cell, allows_colour, dim, echo, echo_json, echo_table, mark


@click.command("import", cls=Command)
@click.argument("folder", metavar="DIR", type=Path)
@click.option(
    "--env-file",
    metavar="FILE",
    type=Path,
    help="The old daemon's systemd environment file or launchd plist, if it moved any files.",
)
@json_flag
@with_store
async def import_(store: Store, folder: Path, env_file: Path | None, as_json: bool) -> int:
    """Bring in the settings, work, events, traces and reports of a Rust Foundry home.

    It changes nothing in DIR and starts no work, and repeating it adds only what is new. Bad lines
    and records are reported and left out. Exits 1 if a whole file could not be read.
    """
    old = OldHome.at(store, folder, env_file)
    with click.progressbar(
        length=old.log_bytes, label="Events", file=sys.stderr, hidden=not allows_colour(err=True)
    ) as bar:
        report = await old.bring_in(bar.update)
    echo_json(report.to_output()) if as_json else _echo_report(report)
    return EXIT_ERROR if report.unreadable else 0


def _echo_report(report: ImportReport) -> None:
    rows: list[list[Cell]] = [
        [part.replace("_", " "), f"{it.added:,}", f"{it.present:,}", f"{it.bad:,}"]
        for part, it in report.tallies.items()
    ]
    echo_table([[*map(dim, ("", "Added", "Here already", "Bad"))], *rows])
    untold = report.bad - len(report.faults)
    faults = [*report.unreadable, *report.faults, *[f"and {untold:,} more"] * bool(untold)]
    if faults:
        echo("\nLeft out:")
    for fault in faults:
        echo("  ", mark(False), f" {fault}")
    if report.not_kept:
        echo("\nKeys that have no place here, and stay in the old files:")
        echo_table([[key, f"{n:,}"] for key, n in sorted(report.not_kept.items())], indent="  ")
    if report.left_in_place:
        echo("\nNot copied, so keep them:")
        echo_table([[path] for path in report.left_in_place], indent="  ")
    if report.notes:
        echo("\n", "\n".join(report.notes))
