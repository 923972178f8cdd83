"""The top-level group. A command's module is imported only when it is asked for."""

import sys

import click

from foundry_tui.cli.base import EXIT_ERROR, EXIT_INTERRUPTED, LazyGroup
from foundry_tui.cli.output import Styled, echo
from stores.errors import FoundryError

_MODULES = {
    "setup": "setup",
    "task": "task",
    "queue": "queue",
    "campaign": "campaign",
    "bucket": "bucket",
    "loop": "loop",
    "workflow": "workflow",
    "initiative": "initiative",
    "finding": "finding",
    "iterate": "improvement",
    "scout": "improvement",
    "run": "improvement",
    "deps": "deps",
    "release": "shipping",
    "pipeline": "shipping",
    "review": "forges",
    "pacing": "pacing",
    "hosts": "pools",
    "spend": "spend",
    "stats": "stats",
    "registry": "registry",
    "gates": "gates",
    "validate": "gates",
    "status": "traces",
    "watch": "events",
    "trace": "traces",
    "history": "traces",
    "emit": "events",
    "sentinel": "sentinel",
    "trigger": "trigger",
    "headless": "headless",
    "webhook": "forges",
    "service": "host",
    "alerts": "host",
    "doctor": "host",
    "gc": "host",
    "backup": "recovery",
    "restore": "recovery",
    "import": "importing",
    "capture": "capture",
    "completion": "completion",
    "mcp": "agent_tools",
    "init": "agent_tools",
    "demo": "demo",
}


@click.group(
    cls=LazyGroup,
    elsewhere=_MODULES,
    invoke_without_command=True,
    context_settings={"max_content_width": 100},
)
@click.version_option(package_name="foundry", message="foundry %(version)s")
@click.pass_context
def foundry(context: click.Context) -> None:
    """Run coding agents across your Git repositories.

    With no command, opens the control centre.
    """
    if context.invoked_subcommand is not None:
        return
    if sys.stdin.isatty() and sys.stdout.isatty():
        from foundry_tui.cli.screen import open_screen

        open_screen()
    else:
        from foundry_tui.cli.queue import queue

        context.invoke(queue)


def main() -> None:
    sys.exit(_run())


def _run() -> int:
    try:
        return foundry.main(prog_name="foundry", standalone_mode=False) or 0
    except click.ClickException as error:
        usage = getattr(error, "ctx", None)
        if isinstance(error, click.exceptions.NoArgsIsHelpError):
            error.show()
        else:
            _complain(error.format_message(), usage and f"See `{usage.command_path} --help`.")
        return error.exit_code
    except click.Abort:
        return EXIT_INTERRUPTED
    except Exception as error:
        if "--debug" in sys.argv:
            raise
        if isinstance(error, FoundryError):
            _complain(str(error))
        elif isinstance(error, OSError):
            _complain(
                ": ".join(str(part) for part in (error.filename, error.strerror or error) if part)
            )
        else:
            _complain(f"{type(error).__name__}: {error}", "This is a bug. --debug shows where.")
        return EXIT_ERROR


def _complain(cause: str, advice: str | None = None) -> None:
    echo(Styled("Error: ", "red", bold=True), cause, f"\n{advice}" if advice else "", err=True)
