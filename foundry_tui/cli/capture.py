from pathlib import Path

import click

from engine.control.host.capture import capture as run_captured
from foundry_tui.cli.base import EXIT_ERROR, Command
from foundry_tui.cli.output import bold, echo, mark


@click.command(cls=Command, context_settings={"allow_interspersed_args": False})
@click.option("--log-dir", type=Path, metavar="DIR", help="Instead of tool-logs in the home.")
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
def capture(log_dir: Path | None, command: tuple[str, ...]) -> None:
    """Run a command with its output in files, and exit as it does."""
    captured = run_captured(command, log_dir)
    code = captured.exit_code
    echo(mark(code == 0), f" exit {code}" if code >= 0 else f" killed by signal {-code}")
    echo(f"stdout: {captured.stdout}\nstderr: {captured.stderr}")
    for name, tail in captured.tails().items() if code else ():
        if tail:
            echo(bold(f"--- end of {name} ---\n"), tail.rstrip("\n"))
    raise click.exceptions.Exit(code if code >= 0 else EXIT_ERROR)
