import shlex
from itertools import groupby

import click

from engine.control import Store
from engine.control.upkeep import dependencies
from engine.control.upkeep.dependencies import Drift, is_all_current
from foundry_tui.cli.base import EXIT_ERROR, Command, json_flag, one_of, with_store
from foundry_tui.cli.output import bold, dim, echo, echo_json, echo_table, warn
from foundry_tui.cli.progress import leave_running, watch_root
from stores.settings.registry import UpdatePolicy

_HEADING = ("Package", "Manifest", "Locked", "Constraint", "In range", "Non-major", "Major")


@click.command(cls=Command)
@click.argument("project")
@click.option(
    "--policy", type=one_of(UpdatePolicy), help="Preview this one. The registry does not change."
)
@json_flag
@with_store
async def deps(store: Store, project: str, policy: str | None, as_json: bool) -> int:
    """Show what is outdated, and what the night would update. Changes nothing."""
    root = await dependencies.review(store, project, UpdatePolicy(policy) if policy else None)
    await leave_running(store)
    if not await watch_root(store, root.id, err=True, quiet=True):
        return EXIT_ERROR
    drift = await dependencies.reviewed(store, root.id)
    for warning in drift.warnings:
        warn(warning)
    if as_json:
        echo_json(
            {
                "classification": drift.found.classification.to_output(),
                "brief": drift.found.brief.to_output(),
                "majors": [upgrade.to_output() for upgrade in drift.upgrades],
            }
        )
    else:
        _echo_outdated(root.project, drift)
        _echo_decisions(root.project, drift)
    return 0


def _echo_outdated(project: str, drift: Drift) -> None:
    known = drift.found.classification
    echo(bold(project), f" at {known.commit[:12]}: {known.tally}")
    echo(dim(f"Policy: {drift.found.policy_in_words}"))
    echo(dim(f"Advisories: {known.advisory_source or 'none applied, as no recent scan covers it'}"))
    rows = [
        [it.package, it.manifest, it.current, it.constraint or "any"]
        + [version or "-" for version in (it.in_range, it.non_major, it.major)]
        for it in known.outdated
    ]
    if rows:
        echo()
        echo_table([[dim(name) for name in _HEADING], *rows])


def _echo_decisions(project: str, drift: Drift) -> None:
    for topic, grouped in groupby(drift.lines, lambda line: line.topic):
        lines = list(grouped)
        echo("\n", bold(topic))
        echo_table(
            [[line.subject, line.remarks] for line in lines],
            indent="  ",
            notes=[dim(f"    {line.command}") if line.command else "" for line in lines],
        )
    if drift.found.brief.left_alone:
        command = shlex.join(["foundry", "registry", "edit", project, "--all-manifests", "true"])
        echo("\n", dim(f"To have the night take up what is left alone: {command}"))
    if drift.found.classification.classified and is_all_current(drift.lines):
        echo("\nEverything classified is up to date.")
