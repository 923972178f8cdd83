import json
from contextlib import aclosing

import click

from engine.control import Store
from engine.control.activity import feed, traces
from foundry_tui.cli.base import EXIT_NOT_LANDED, Command, json_flag, throttle_option, with_store
from foundry_tui.cli.output import bold, dim, echo, echo_json, warn
from foundry_tui.cli.progress import leave_running, watch_root
from foundry_tui.cli.traces import echo_tree
from stores.events import Throttle


@click.command(cls=Command)
@click.argument("event_type")
@click.argument("project", required=False)
@click.option("--project", "flagged", metavar="NAME", help="The same as PROJECT.")
@click.option("--payload", default="{}", metavar="JSON")
@throttle_option
@click.option("--wait", is_flag=True, help="Wait for what it sets off, then show the trace.")
@json_flag
@with_store
async def emit(
    store: Store,
    event_type: str,
    project: str | None,
    flagged: str | None,
    payload: str,
    throttle: Throttle,
    wait: bool,
    as_json: bool,
) -> int:
    """Put an event into the engine.

    One that is about the whole home, such as commit_digest_started, needs no project.
    """
    from engine.control.activity import (
        emit as emission,  # Loads every formation, which `watch` can skip.
    )

    named = {project, flagged} - {None} or {emission.usual_project(event_type)}
    if (project := named.pop()) is None:
        raise click.UsageError("Name the project, after the event or with --project.")
    if named:
        raise click.UsageError("Name the project once: after the event, or with --project.")
    body = emission.parse_payload(payload)
    event = await emission.emit(store, event_type, project, body, throttle)
    echo(f"Event emitted: {event.id}", err=as_json)
    passed_over = await emission.why_passed_over(store, event)
    doubt = passed_over or emission.warning_for(event)
    if doubt and not await emission.is_awaited(store, event.event_type):
        warn(doubt)
    await leave_running(store)
    waited = wait and await watch_root(store, event.id, err=True, quiet=True)
    later = await feed.later_roots(store, event.id) if waited else []
    for root_id in later:
        waited = waited and await watch_root(store, root_id, err=True, quiet=True)
    if as_json:
        echo_json((await traces.trace(store, event.id)).to_output() if waited else event.to_json())
    elif waited:
        echo_tree(await traces.trace(store, event.id), verbose=False)
    succeeded = [await feed.succeeded(store, root_id) for root_id in (event.id, *later)]
    return EXIT_NOT_LANDED if waited and (passed_over or not all(succeeded)) else 0


@click.command(cls=Command)
@click.option("--project", metavar="NAME")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
@with_store
async def watch(store: Store, project: str | None, as_json: bool) -> None:
    """Print events as they happen, until interrupted."""
    seq = await feed.latest_seq(store)
    echo(dim("Watching. Ctrl-C to stop."), err=True)
    async with aclosing(feed.watch(store, seq)) as stream:
        async for _, event, _ in stream:
            if project not in (None, event.project):
                continue
            if as_json:
                echo(json.dumps(event.to_json()))
                continue
            echo(bold(event.event_type), f" {event.id} project={event.project}")
            if event.payload:
                echo(dim(f"  payload: {json.dumps(event.payload, ensure_ascii=False)}"))
