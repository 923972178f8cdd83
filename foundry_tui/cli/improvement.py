import click

from engine.control import Store
from engine.control.activity import feed
from engine.control.upkeep import improvement
from engine.control.upkeep.improvement import DriftAssessmentCompleted, MaintenanceSummaryWritten
from engine.control.work import queue
from foundry_tui.cli.base import (
    EXIT_NOT_LANDED,
    Command,
    agent_option,
    json_flag,
    no_wait_flag,
    throttle_option,
    with_store,
)
from foundry_tui.cli.item_view import echo_outcome
from foundry_tui.cli.output import dim, echo, echo_json
from foundry_tui.cli.progress import leave_running, wait_and_report, watch_root
from stores.events import Throttle


@click.command(cls=Command)
@click.argument("project")
@agent_option
@click.option("--strategic", is_flag=True, help="Survey the project, then iterate area by area.")
@click.option(
    "--max-iterations", type=click.IntRange(1), help="Strategic, with this cap. Otherwise it is 5."
)
@click.option("--prompt", metavar="TEXT", help="Strategic, towards this.")
@throttle_option
@no_wait_flag
@json_flag
@with_store
async def iterate(
    store: Store,
    project: str,
    agent: str | None,
    strategic: bool,
    max_iterations: int | None,
    prompt: str | None,
    throttle: Throttle,
    no_wait: bool,
    as_json: bool,
) -> int:
    """Improve what most needs it in a project. That lands if the gates pass."""
    item = await improvement.iterate(
        store,
        project,
        agent=agent,
        strategic=strategic,
        max_iterations=max_iterations,
        direction=prompt,
        throttle=throttle,
    )
    return await wait_and_report(store, [item], no_wait=no_wait, as_json=as_json)


@click.command(cls=Command)
@click.argument("project")
@agent_option
@no_wait_flag
@json_flag
@with_store
async def scout(store: Store, project: str, agent: str | None, no_wait: bool, as_json: bool) -> int:
    """List where a project has drifted from its intent. Changes nothing. *** marks high value."""
    item = await improvement.scout(store, project, agent=agent)
    echo(f"Queued {item.id} in {item.project}", err=as_json)
    await leave_running(store)
    waited = not no_wait and await watch_root(store, item.root_event_id, err=as_json)
    found = await feed.result_of(store, item.root_event_id, DriftAssessmentCompleted.EVENT)
    answered = found is not None and "parse_error" not in found.payload
    detail = await queue.detail(store, item.id)
    if as_json:
        echo_json(detail.to_output() | (found.payload if found else {}))
    elif answered and detail.run:
        echo(f"\n{detail.run.review}")
    elif waited:
        echo_outcome(detail)
    return EXIT_NOT_LANDED if waited and not answered else 0


@click.command(cls=Command)
@click.option("--project", metavar="NAME", help="Only this one, with no summary.")
@throttle_option
@no_wait_flag
@json_flag
@with_store
async def run(
    store: Store, project: str | None, throttle: Throttle, no_wait: bool, as_json: bool
) -> int:
    """Do the nightly cycle now. It iterates and maintains each project that asks for it.

    Exits 3 if any project's work did not land.
    """
    if project is not None:
        item = await improvement.run_project(store, project, throttle)
        return await wait_and_report(store, [item], no_wait=no_wait, as_json=as_json)
    root = await improvement.run_cycle(store, throttle)
    echo(f"Started {root.id}", err=as_json)
    await leave_running(store)
    waited = not no_wait and await watch_root(store, root.id, err=as_json)
    written = await feed.result_of(store, root.id, MaintenanceSummaryWritten.EVENT)
    if as_json:
        echo_json({"root_event_id": root.id, **(written.payload if written else {})})
    elif written:
        summary = MaintenanceSummaryWritten.model_validate(written.payload)
        echo(f"\n{summary.markdown}")
        echo(dim(f"Written to {summary.summary_path}" if summary.summary_path else "Not written."))
    return EXIT_NOT_LANDED if waited and not (written and written.payload["success"]) else 0
