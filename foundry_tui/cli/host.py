from datetime import timedelta

import click

from engine.control import Store
from engine.control.host import gc as collection
from engine.control.host import service as services
from engine.control.host.alerts import send_test
from engine.control.host.doctor import Check, examine
from engine.control.host.listening import Listening
from foundry_tui import wording
from foundry_tui.cli.base import DURATION, EXIT_ERROR, Command, Group, json_flag, with_store
from foundry_tui.cli.listening import listen_options
from foundry_tui.cli.output import Styled, bold, dim, echo, echo_json, echo_table
from stores.text import counted

CHECK_MARKS = {
    "ok": Styled("✓", "green"),
    "warning": Styled("!", "yellow"),
    "problem": Styled("✗", "red"),
}


@click.command(cls=Command)
@json_flag
@with_store
async def doctor(store: Store, as_json: bool) -> int:
    """Check git, agents, settings, disk and projects. Exits 1 on a problem."""
    return report(await examine(store), as_json)


def report(checks: list[Check], as_json: bool) -> int:
    healthy = all(check.status != "problem" for check in checks)
    if as_json:
        echo_json({"ok": healthy, "checks": [check.to_output() for check in checks]})
    else:
        echo_table(
            [[CHECK_MARKS[check.status], bold(check.subject), check.detail] for check in checks],
            notes=[dim(f"     → {check.fix}") if check.fix else "" for check in checks],
        )
    return 0 if healthy else EXIT_ERROR


@click.command(cls=Command)
@click.option("--older-than", type=DURATION, default="30d", show_default=True)
@click.option("--dry-run", is_flag=True, help="Only list what would go.")
@json_flag
@with_store
async def gc(store: Store, older_than: timedelta, dry_run: bool, as_json: bool) -> None:
    """Remove idle warm worktrees, and old logs and evidence of landed or cancelled work."""
    collected = await collection.collect(store, older_than, dry_run)
    if as_json:
        echo_json(collected.to_output())
        return
    for each in (*collected.paths, *collected.refs) if dry_run else ():
        echo(dim(str(each)))
    verb = "Would remove" if dry_run else "Removed"
    echo(f"{verb} {counted(len(collected.paths), 'path')}, {wording.size(collected.bytes)}.")
    if collected.refs:
        echo(f"{verb} {counted(len(collected.refs), 'ref')} of earlier attempts.")


@click.group(cls=Group)
def alerts() -> None:
    """Hear elsewhere of what needs you. notifications.json says where."""


@alerts.command()
@json_flag
@with_store
async def test(store: Store, as_json: bool) -> int:
    """Send a test alert to every target. Exits 1 if one did not take it."""
    return report(await send_test(store), as_json)


@click.group(cls=Group)
def service() -> None:
    """Keep `foundry headless` running, under systemd or launchd."""


@service.command()
@listen_options
@json_flag
@with_store
async def show(store: Store, as_json: bool, listening: Listening | None) -> None:
    """Print the definition that `install` would write."""
    found = services.describe(store, listening)
    if as_json:
        echo_json(found.to_output())
    else:
        echo(dim(str(found.path)), err=True)
        echo(found.content.rstrip("\n"))


@service.command()
@listen_options
@json_flag
@with_store
async def install(store: Store, as_json: bool, listening: Listening | None) -> None:
    """Write the definition, with this shell's PATH, and say how to start it."""
    written, kept = await services.install(store, listening)
    for name in services.withheld():
        echo(f"{name} holds a login, so it was left out. Set it in a private file.", err=True)
    if kept:
        echo(f"The definition that was there is kept as {kept}.", err=as_json)
    if as_json:
        echo_json(written.to_output())
        return
    echo(f"Wrote {written.path}. To start it, now and from then on:\n")
    for command in written.start_with:
        echo("  ", bold(command))
    echo("\nSentinels will then fire unattended: see `foundry sentinel list`.")
