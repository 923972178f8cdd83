import math
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import wraps

import click

from engine.control import Store
from engine.control.work import follow_ups, rewinding, workflow_story, workflows
from engine.control.work.rewinding import GoingBack
from engine.control.work.workflows import Revision
from foundry_tui import story_wording
from foundry_tui.cli.base import (
    DURATION,
    EXIT_ERROR,
    Group,
    Parsed,
    agent_option,
    json_flag,
    no_wait_flag,
    origin_option,
    with_store,
)
from foundry_tui.cli.output import Cell, Styled, bold, dim, echo, echo_json, echo_table, mark, warn
from foundry_tui.cli.progress import wait_and_report
from stores.errors import InvalidInput
from stores.text import counted, one_line, storable
from stores.work.workflow_runs import WorkflowBudget


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = storable(text).partition("=")
    if not (equals and name.strip()):
        raise InvalidInput(f"'{text}' should be NAME=VALUE.")
    return name.strip(), value


variables_option = click.option(
    "--var", "variables", type=Parsed("name=value", _assignment), multiple=True, help="Repeatable."
)


@dataclass(frozen=True)
class _RunOptions:
    revision: Revision
    agent: str | None
    origin: str | None


def _run_options(command: Callable[..., None]) -> Callable[..., None]:
    """The command is given them as `options`, but for `no_wait` and `as_json`."""

    @wraps(command)
    def gathered(
        variables: tuple[tuple[str, str], ...],
        max_cost_usd: float | None,
        max_duration: timedelta | None,
        max_steps: int | None,
        max_tokens: int | None,
        agent: str | None,
        origin: str | None,
        force: bool = False,
        **others: object,
    ) -> None:
        if not math.isfinite(max_cost_usd or 0) or max_duration == timedelta():
            raise click.UsageError("A cap must be a number, and a duration more than 0.")
        caps = WorkflowBudget(
            max_cost_usd=max_cost_usd,
            max_duration=int(max_duration.total_seconds()) if max_duration else None,
            max_steps=max_steps,
            max_tokens=max_tokens,
        )
        command(
            options=_RunOptions(Revision(caps, dict(variables), force), agent, origin), **others
        )

    options = [
        variables_option,
        click.option("--max-cost-usd", type=click.FloatRange(0), help="In place of the file's."),
        click.option("--max-duration", type=DURATION, help="In place of the file's."),
        click.option("--max-steps", type=click.IntRange(1), help="In place of the file's."),
        click.option("--max-tokens", type=click.IntRange(1), help="In place of the file's."),
        *(agent_option, origin_option, no_wait_flag, json_flag),
    ]
    decorated: Callable[..., None] = gathered
    for option in reversed(options):
        decorated = option(decorated)
    return decorated


@click.group(cls=Group)
def workflow() -> None:
    """Run a graph of agents, commands and questions from YAML."""


@workflow.command("list")
@json_flag
@with_store
async def list_(store: Store, as_json: bool) -> None:
    """List those in the home's workflows folder, and the examples."""
    found = workflows.listing(store)
    if as_json:
        echo_json([each.to_output() for each in found])
        return
    table: list[list[Cell]] = [
        [
            each.name,
            dim("example" if each.example else "yours"),
            Styled(counted(len(each.faults), "fault"), "red")
            if each.faults
            else one_line(each.description, 80),
            dim(" ".join(f"--var {k}=…" for k, default in each.vars.items() if default is None)),
        ]
        for each in found
    ]
    echo_table(table)
    echo(dim(f"Add your own to {store.home.workflows}"))


@workflow.command()
@click.argument("file_or_name")
@json_flag
@with_store
async def validate(store: Store, file_or_name: str, as_json: bool) -> int:
    """Report every fault, with its line. Exits 1 if there is one."""
    found = workflows.examine(store, file_or_name)
    if as_json:
        echo_json(found.to_output())
    elif found.faults:
        echo("\n".join(map(str, found.faults)))
        echo(mark(False), f" {counted(len(found.faults), 'fault')}")
    else:
        echo(mark(True), f" {found.file} is valid")
    for doubt in [] if found.faults else workflows.doubts_about(store, file_or_name):
        warn(doubt)
    return EXIT_ERROR if found.faults else 0


@workflow.command()
@click.argument("file_or_name")
@json_flag
@with_store
async def diagram(store: Store, file_or_name: str, as_json: bool) -> None:
    """Print the graph as a Mermaid flowchart."""
    chart = workflows.diagram(store, file_or_name)
    if as_json:
        echo_json({"mermaid": chart})
    else:
        echo(chart)


@workflow.command()
@click.argument("file_or_name")
@click.option("--project", required=True, metavar="NAME")
@_run_options
@with_store
async def run(
    store: Store,
    file_or_name: str,
    project: str,
    options: _RunOptions,
    no_wait: bool,
    as_json: bool,
) -> int:
    """Run a workflow on a project. Exits 3 if it fails, or stops to ask you something."""
    given, caps = options.revision.vars, options.revision.caps
    for doubt in workflows.doubts_about(store, file_or_name):
        warn(doubt)
    item = await workflows.start(
        store, file_or_name, project, given, caps, options.agent, options.origin
    )
    return await wait_and_report(store, [item], no_wait=no_wait, as_json=as_json)


_item_argument = click.argument("item_id", metavar="ID")
_force_flag = click.option("--force", is_flag=True, help="Go on even though the file has changed.")
_note_option = click.option("--note", metavar="TEXT", help="For its agents and the reviewer.")


@workflow.command()
@_item_argument
@_force_flag
@_note_option
@_run_options
@with_store
async def resume(
    store: Store, item_id: str, note: str | None, options: _RunOptions, no_wait: bool, as_json: bool
) -> int:
    """Go on from the node where a run failed, was stopped or ran out of budget.

    A cap is for the whole run, what it has already used included.
    """
    await workflows.require_run(store, item_id)
    linked = await follow_ups.resume(
        store,
        [item_id],
        note=note,
        agent=options.agent,
        origin=options.origin,
        revision=options.revision,
    )
    return await wait_and_report(store, linked, no_wait=no_wait, as_json=as_json)


def _back_options(command: Callable[..., None]) -> Callable[..., None]:
    """The command is given them as `back`, with those of `_run_options`."""

    @_item_argument
    @click.option("--node", metavar="NAME", help="A node that the run reached, or OUTER/INNER.")
    @click.option("--visit", type=click.IntRange(1), help="Which visit to it. Default: the latest.")
    @click.option("--edited", is_flag=True, help="The first node edited since. Implies --force.")
    @_force_flag
    @_note_option
    @_run_options
    @wraps(command)
    def gathered(
        node: str | None,
        visit: int | None,
        edited: bool,
        note: str | None,
        options: _RunOptions,
        **others: object,
    ) -> None:
        if (node is None) != edited or (edited and visit):
            raise click.UsageError("Give --node, and perhaps --visit, or else --edited.")
        command(
            back=GoingBack(
                node, visit, options.revision, note or "", options.agent, options.origin
            ),
            **others,
        )

    return gathered


@workflow.command()
@_back_options
@with_store
async def rewind(store: Store, item_id: str, back: GoingBack, no_wait: bool, as_json: bool) -> int:
    """Go back to a node, with the files and outputs as they were then, and go on from there.

    No earlier node runs again. What the run has spent still counts, and its later work stays on a
    branch.
    """
    item = await rewinding.rewind(store, item_id, back)
    return await wait_and_report(store, [item], no_wait=no_wait, as_json=as_json)


@workflow.command()
@_back_options
@with_store
async def fork(store: Store, item_id: str, back: GoingBack, no_wait: bool, as_json: bool) -> int:
    """Start a new run from a node of another, which is left as it is."""
    item = await rewinding.fork(store, item_id, back)
    return await wait_and_report(store, [item], no_wait=no_wait, as_json=as_json)


@workflow.command()
@_item_argument
@json_flag
@with_store
async def report(store: Store, item_id: str, as_json: bool) -> None:
    """Tell a run's story: each node in order, with its result, time and cost."""
    story = await workflow_story.story(store, item_id)
    if as_json:
        echo_json(story.to_output())
        return
    for line in story_wording.lines(story):
        name = bold(line.name) if line.indent == 0 else line.name
        facts = dim(f"{'  ' * bool(line.name)}{line.facts}" * bool(line.facts))
        echo(line.lead, name, facts, f"  {line.summary}".rstrip())


@workflow.command()
def schema() -> None:
    """Print the JSON Schema of a workflow file, for an editor."""
    echo_json(workflows.file_schema())
