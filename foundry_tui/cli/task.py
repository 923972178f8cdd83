import re
import sys
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from datetime import datetime

import click

from engine.control import Store
from engine.control.work.submission import Scheduling
from engine.control.work.tasks import (
    MOST_CANDIDATES,
    NewTask,
    names_in,
    providers,
    submit_task,
    why_in_turn,
)
from foundry_tui.cli.base import (
    Command,
    after_option,
    json_flag,
    no_wait_flag,
    not_before_option,
    origin_option,
    read_stdin,
    repairs_option,
    run_on_option,
    with_store,
)
from foundry_tui.cli.output import warn
from foundry_tui.cli.progress import wait_and_report


@click.command(cls=Command, context_settings={"ignore_unknown_options": True})
@click.argument("project")
@click.argument("objective", required=False)
@click.option(
    "--from-issue", type=click.IntRange(min=1), metavar="N", help="Resolve this issue on its forge."
)
@click.option(
    "--agent",
    metavar="PROVIDER",
    multiple=True,
    help="Instead of the project's provider. With --best-of, name several.",
)
@click.option(
    "--best-of",
    type=click.IntRange(1, MOST_CANDIDATES),
    default=1,
    metavar="N",
    help="Have N agents try it, and land the best.",
)
@click.option("--judge", metavar="PROVIDER", help="Chooses the best; the first agent if unset.")
@click.option("--no-land", is_flag=True, help="Gate and review it, then leave it for `queue land`.")
@repairs_option
@click.option(
    "--supervise/--no-supervise", default=None, help="Have a second agent watch it work, or not."
)
@run_on_option
@after_option
@not_before_option
@click.option("--continues", metavar="ID", multiple=True, help="An open item that landing settles.")
@origin_option
@no_wait_flag
@json_flag
@with_store
async def task(
    store: Store,
    project: str,
    objective: str | None,
    from_issue: int | None,
    agent: tuple[str, ...],
    best_of: int,
    judge: str | None,
    no_land: bool,
    repairs: int | None,
    supervise: bool | None,
    run_on: str | None,
    after: tuple[str, ...],
    not_before: datetime | None,
    continues: tuple[str, ...],
    origin: str | None,
    no_wait: bool,
    as_json: bool,
) -> int:
    """Have an agent do one thing, and land it if it passes.

    An OBJECTIVE of - is read from standard input. With --from-issue it is optional, and adds to
    the issue. Exits 0 if the task landed and 3 if it did not.
    """
    if objective is None and from_issue is None:
        raise click.UsageError("Give an OBJECTIVE, or --from-issue N.")
    objective = objective or ""
    # An objective may open with a dash, but a mistyped flag must not be paid for as one.
    if re.fullmatch(r"--?[\w-]+(=\S*)?", objective) and "--" not in sys.argv:
        raise click.NoSuchOption(objective)
    objective = text_or_stdin(objective)
    scheduling = Scheduling(after, not_before, run_on or None)
    # For one agent, a later --agent overrides an earlier, as any other flag does.
    named = ",".join(agent if best_of > 1 else agent[-1:])
    is_one_name = "," in named and named.lower() in providers(store)
    first, *rivals = [named] if is_one_name else names_in(named) or [""]
    new = NewTask(
        project,
        objective,
        first or None,
        origin,
        continues,
        no_land,
        scheduling,
        from_issue,
        repairs,
        supervised=supervise,
        best_of=best_of,
        rivals=tuple(rivals),
        judge=judge,
    )
    item = await submit_task(store, new)
    if in_turn := why_in_turn(store, item):
        warn(in_turn)
    return await wait_and_report(store, [item], no_wait=no_wait, as_json=as_json)


def text_or_stdin(given: str) -> str:
    return _as_text(read_stdin()) if given == "-" else given


def _as_text(content: bytes) -> str:
    """A stray byte in a pasted log is no reason to refuse the work."""
    encoding = "utf-16" if content.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) else "utf-8-sig"
    try:
        return content.decode(encoding)
    except UnicodeDecodeError:
        warn("standard input is not UTF-8, so some characters were lost. Convert it with `iconv`.")
        return content.decode(encoding, errors="replace")
