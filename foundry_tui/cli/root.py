"""The top-level group. A command's module is imported only when it is asked for."""

import sys

import click

from foundry_tui.cli.base import EXIT_ERROR, EXIT_INTERRUPTED, LazyGroup
from foundry_tui.cli.output import Styled, echo
from stores.errors import FoundryError

# Under each heading of `foundry --help`: a command, and the module that defines it.
_SECTIONS = {
    "Start": {
        "demo": "demo",
        "setup": "setup",
        "task": "task",
        "doctor": "host",
        "completion": "completion",
        "import": "importing",
    },
    "Everyday use": {
        "queue": "queue",
        "registry": "registry",
        "gates": "gates",
        "validate": "gates",
        "pacing": "pacing",
        "spend": "spend",
        "stats": "stats",
    },
    "Work that takes more than one task": {
        "campaign": "campaign",
        "initiative": "initiative",
        "finding": "finding",
        "bucket": "bucket",
        "workflow": "workflow",
        "loop": "loop",
    },
    "Unattended": {
        "headless": "headless",
        "service": "host",
        "alerts": "host",
        "sentinel": "sentinel",
        "trigger": "trigger",
        "run": "improvement",
        "iterate": "improvement",
        "scout": "improvement",
        "deps": "deps",
        "release": "shipping",
        "pipeline": "shipping",
        "backup": "recovery",
        "restore": "recovery",
        "gc": "host",
    },
    "Teams and hosts": {
        "review": "forges",
        "webhook": "forges",
        "hosts": "pools",
        "mcp": "agent_tools",
        "init": "agent_tools",
    },
    "Tracing and scripting": {
        "status": "traces",
        "history": "traces",
        "trace": "traces",
        "watch": "events",
        "emit": "events",
        "capture": "capture",
    },
}


class _Root(LazyGroup):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.list_commands(ctx)))
        for heading, names in _SECTIONS.items():
            found = filter(None, (self.get_command(ctx, name) for name in names))
            rows = [(f"{it.name:{width}}", it.get_short_help_str()) for it in found]
            with formatter.section(heading):
                formatter.write_dl(rows)


@click.group(
    cls=_Root,
    elsewhere={name: module for it in _SECTIONS.values() for name, module in it.items()},
    invoke_without_command=True,
    context_settings={"max_content_width": 100},
)
@click.version_option(package_name="foundry", message="foundry %(version)s")
@click.pass_context
def foundry(context: click.Context) -> None:
    """Run coding agents across your Git repositories.

    With no command, opens the control centre. To begin, run `foundry setup` in a repository.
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
