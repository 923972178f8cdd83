"""What every command shares: the global flags, the store, and the exit codes."""

import asyncio
import functools
import importlib
import os
import signal
import sys
from collections.abc import Awaitable, Callable, Iterable, Mapping
from datetime import datetime, timedelta
from difflib import get_close_matches
from keyword import iskeyword
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

import click

from engine.control import Store, open_store
from engine.control.host import rust_home
from engine.control.host.addresses import other_host
from foundry_tui.cli.output import echo, warn
from foundry_tui.text import clean
from stores import times
from stores.errors import InvalidInput
from stores.events import AUDIT_ONLY, Throttle
from stores.formats import limits

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

P = ParamSpec("P")
T = TypeVar("T")

EXIT_ERROR = 1
EXIT_NOT_LANDED = 3
EXIT_INTERRUPTED = 130
_SPEAK_FOR_THEMSELVES = ("doctor", "restore")


def _remember(context: click.Context, option: click.Parameter, value: object) -> None:
    if value:
        context.meta[str(option.name)] = value


def _this_host_only(context: click.Context, option: click.Parameter, address: str) -> None:
    """Quietly acting on this home, when another host was meant, would be worse than refusing."""
    if host := other_host(address):
        raise click.BadParameter(f"This command calls no other host. Use `ssh {host} foundry ...`.")
    _remember(context, option, address)


def _global_options(shown: bool) -> list[click.Option]:
    flag = functools.partial(
        click.Option, is_flag=True, expose_value=False, callback=_remember, hidden=not shown
    )
    return [
        flag(["--offline"], help="Start no engine, even if work is left waiting."),
        flag(["--debug"], help="Show a traceback with an error."),
        click.Option(
            ["--addr"], default="", expose_value=False, callback=_this_host_only, hidden=True
        ),
    ]


class _Known(click.types.StringParamType):
    """Any text, though the shell offers the names that this home knows."""

    def __init__(self, kind: str | None = None) -> None:
        """With no kind, it is whatever the command's group is about."""
        self._kind = kind

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> "list[CompletionItem]":
        from foundry_tui.cli.completion import offer

        group = ctx.parent and ctx.parent.command.name
        return offer(self._kind or group or "", incomplete)


_COMPLETED: "dict[str, click.ParamType[Any]]" = {
    "name": _Known(),
    "initiative": _Known("initiative"),
    "agent": _Known("provider"),
    "file_or_name": click.Path(readable=False),
    **dict.fromkeys(("project", "names"), _Known("registry")),
    **dict.fromkeys(("item_id", "ids", "after", "event_id"), _Known("queue")),
}
# Unchecked, since the command says better what is wrong with a file.
_ANY_PATH = click.Path(readable=False, path_type=Path)


class Command(click.Command):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for parameter in self.params:
            if getattr(parameter.type, "func", None) is Path:  # Or the shell offers no files.
                parameter.type = _ANY_PATH
            parameter.type = _COMPLETED.get(parameter.name or "", parameter.type)
        self.params += _global_options(shown=self.name == "foundry")

    def get_short_help_str(self, limit: int = 45) -> str:
        """The whole first sentence, which a list of commands wraps rather than cuts."""
        return super().get_short_help_str(max(limit, 200))


class Group(Command, click.Group):
    command_class = Command


class LazyGroup(Group):
    """Imports a command's module only when it is asked for, since most need only a few."""

    def __init__(self, *args: Any, elsewhere: Mapping[str, str], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._elsewhere = elsewhere

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*self.commands, *self._elsewhere]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in self._elsewhere:
            module = importlib.import_module(f"foundry_tui.cli.{self._elsewhere[cmd_name]}")
            name = cmd_name.replace("-", "_")
            command: click.Command = getattr(module, name + "_" * iskeyword(name))
            return command
        if cmd_name not in self.commands and not ctx.resilient_parsing:
            for nearest in get_close_matches(cmd_name, self.list_commands(ctx), n=1):
                ctx.fail(f"No such command {cmd_name!r}. Did you mean '{nearest}'?")
        return self.commands.get(cmd_name)


def read_stdin() -> bytes:
    return limits.read_stream(sys.stdin.buffer, limits.TEXT, "standard input")


def may_start_engine() -> bool:
    return not click.get_current_context().meta.get("offline")


async def _check_the_home(store: Store, context: click.Context) -> None:
    """Even a command that needs no database says when it is lost."""
    name, meant = context.command.name, other_host(os.environ.get("FOUNDRY_DAEMON_ADDR", ""))
    if meant and not context.meta.keys() & {"addr", "offline"}:
        warn(
            f"FOUNDRY_DAEMON_ADDR names {meant}, but this command acts on the home here,"
            f" {store.home.root}. For that host, use `ssh {meant} foundry ...`."
        )
    if name in _SPEAK_FOR_THEMSELVES:
        return
    if lost := await store.db.loss():
        if name == "foundry":
            return  # The control centre offers to restore it.
        raise lost
    if name != "import" and (suggestion := await rust_home.suggestion(store)):
        warn(suggestion)


def with_store(
    command: Callable[Concatenate[Store, P], Awaitable[int | None]],
) -> Callable[P, None]:
    """Run an async command on this home's store. What it returns is the exit code."""

    @functools.wraps(command)
    def run(*args: P.args, **kwargs: P.kwargs) -> None:
        async def opened() -> int | None:
            async with open_store() as store:
                await _check_the_home(store, click.get_current_context())
                return await command(store, *args, **kwargs)

        if code := asyncio.run(opened()):
            raise click.exceptions.Exit(code)

    return run


class Parsed(click.ParamType[T]):
    def __init__(self, name: str, parse: Callable[[str], T]) -> None:
        self.name = name
        self._parse = parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> T:
        try:
            return self._parse(value)
        except InvalidInput as error:
            self.fail(str(error), param, ctx)


DURATION: Parsed[timedelta] = Parsed("duration", times.parse_duration)
MOMENT: Parsed[datetime] = Parsed("when", times.parse_moment)


def one_of(choices: Iterable[str]) -> "click.Choice[str]":
    return click.Choice([str(choice) for choice in choices], case_sensitive=False)


json_flag = click.option("--json", "as_json", is_flag=True, help="Print one JSON value.")
no_wait_flag = click.option("--no-wait", is_flag=True, help="Return at once. The work carries on.")
origin_option = click.option("--origin", metavar="TEXT", help="A note on why, kept in the record.")
agent_option = click.option(
    "--agent", metavar="PROVIDER", help="Instead of the project's provider."
)
repairs_option = click.option(
    "--repairs",
    type=click.IntRange(min=0),
    metavar="N",
    help="Times that a change goes back to its agent before it needs you.",
)
run_on_option = click.option(
    "--run-on", metavar="POOL", help="A pool in hosts.json, or local, instead of the project's."
)
after_option = click.option(
    "--after", metavar="ID", multiple=True, help="Wait until this item has landed. Repeatable."
)
not_before_option = click.option(
    "--not-before", type=MOMENT, help="A duration from now (30m, 2h) or an RFC 3339 time."
)


def throttle_option(command: Callable[P, T]) -> Callable[P, T]:
    def chosen(context: click.Context, option: click.Parameter, name: str) -> Throttle:
        return Throttle.DRY_RUN if context.meta.get("dry_run") else Throttle(name)

    by_name = click.option(
        "--throttle",
        type=one_of([*Throttle, AUDIT_ONLY]),
        default="full",
        metavar=f"[{'|'.join(Throttle)}]",
        callback=chosen,
        help="dry_run simulates every change.",
    )
    for_short = click.option(
        "--dry-run",
        is_flag=True,
        is_eager=True,
        expose_value=False,
        callback=_remember,
        help="The same as --throttle dry_run.",
    )
    return by_name(for_short(command))


def confirm(question: str, *, default: bool) -> bool:
    """asyncio answers Ctrl-C by cancelling at the next await, which a prompt never reaches."""
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return click.confirm(clean(question), default=default, err=True)
    except click.Abort:
        echo(err=True)  # Or the shell's prompt would follow the question.
        raise
    finally:
        signal.signal(signal.SIGINT, usual)
