from pathlib import Path

import click

from engine.control import Store
from engine.control.initiatives import findings
from foundry_tui.cli.base import Group, json_flag, with_store
from foundry_tui.cli.initiative_view import echo_findings
from foundry_tui.cli.output import echo_json
from foundry_tui.cli.progress import leave_running


@click.group(cls=Group)
def finding() -> None:
    """What an initiative's members must see before they go on."""


@finding.command()
@click.argument("file", type=Path)
@json_flag
@with_store
async def add(store: Store, file: Path, as_json: bool) -> None:
    """Record a finding."""
    added = await findings.add(store, findings.read_finding(file))
    await leave_running(store)
    echo_json(added.to_output()) if as_json else echo_findings([added])


@finding.command("list")
@click.argument("initiative")
@click.option("--member", metavar="NAME", help="Only those that reach this member.")
@json_flag
@with_store
async def list_(store: Store, initiative: str, member: str | None, as_json: bool) -> None:
    """List an initiative's findings, newest first."""
    found = await findings.listing(store, initiative, member)
    echo_json([each.to_output() for each in found]) if as_json else echo_findings(found)
