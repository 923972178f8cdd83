import json
from datetime import datetime
from itertools import groupby

import click

from engine.control import Store
from engine.control.activity import traces
from engine.control.activity.traces import BlockSpan, Span, Trace
from engine.control.work import queue
from foundry_tui import wording
from foundry_tui.cli.base import Command, json_flag, with_store
from foundry_tui.cli.held_up import warn_if_held_up
from foundry_tui.cli.output import Cell, Styled, bold, dim, echo, echo_json, echo_table, indented
from stores.events import Event
from stores.text import one_line
from stores.work.items import WorkItem

_COLOURS = {"ok": "green", "failed": "red", "running": "cyan"}


@click.command(cls=Command)
@click.argument("event_id")
@click.option("--verbose", "-v", is_flag=True, help="With payloads and output.")
@click.option("--flat", is_flag=True, help="In order of time, without nesting.")
@json_flag
@with_store
async def trace(store: Store, event_id: str, verbose: bool, flat: bool, as_json: bool) -> None:
    """Show everything that an event or a work item set off."""
    found = await traces.trace(store, event_id)
    if as_json:
        echo_json(found.to_output())
    elif flat or found.is_flat:
        for event in found.events:
            echo(
                dim(f"{event.occurred_at.astimezone():%H:%M:%S.%f}"[:-3] + "  "),
                *_event(event),
                _about(event),
            )
            _echo_payload(event, 4, verbose)
    else:
        echo_tree(found, verbose)


def echo_tree(found: Trace, verbose: bool) -> None:
    for span in found.spans:
        _echo_span(span, 0, verbose)


def _echo_span(span: Span, depth: int, verbose: bool) -> None:
    echo(" " * depth, *_event(span.opener))
    _echo_payload(span.opener, depth + 2, verbose)
    for block in span.blocks:
        _echo_block(block, depth + 2, verbose)


def _echo_block(block: BlockSpan, depth: int, verbose: bool) -> None:
    step = block.step
    summary = f" — {step.summary}" if step.summary else ""
    took = dim(f" ({wording.duration(block.duration)})")
    echo(
        f"{' ' * depth}→ {step.block}: ",
        Styled(step.state, _COLOURS.get(step.state)),
        summary,
        took,
    )
    if verbose and step.output:
        echo(dim(indented(step.output, depth + 4)))
    for event in block.emitted:
        echo(" " * (depth + 2), *_event(event))
        _echo_payload(event, depth + 4, verbose)
    for child in block.children:
        _echo_span(child, depth + 2, verbose)


def _event(event: Event) -> tuple[Cell, Cell]:
    return bold(event.event_type), dim(f" ({event.id}) project={event.project}")


def _about(event: Event) -> str:
    said = [event.payload.get(key) for key in ("block", "summary")]
    return "  " + ": ".join(map(str, filter(None, said))) if any(said) else ""


def _echo_payload(event: Event, depth: int, verbose: bool) -> None:
    if verbose and event.payload:
        echo(dim(f"{' ' * depth}payload: {json.dumps(event.payload, ensure_ascii=False)}"))


@click.command(cls=Command)
@click.argument(
    "day",
    metavar="[YYYY-MM-DD]",
    required=False,
    type=click.DateTime(["%Y-%m-%d", "%Y/%m/%d", "%Y%m%d"]),
)
@click.option("--project", metavar="NAME")
@json_flag
@with_store
async def history(store: Store, day: datetime | None, project: str | None, as_json: bool) -> None:
    """List what ran on a day, or in the last seven."""
    found = await traces.history(store, day.date() if day else None, project)
    if project and not found:
        await queue.require_known_project(store, project)
    if as_json:
        echo_json([workflow.to_output() for workflow in found])
        return
    if not found:
        echo("Nothing ran.")
    items = await queue.by_id(store, [it.item_id for it in found if it.item_id])
    headings = ("Event ID", "Status", "Duration", "Type", "Project", "Item")
    for started, group in groupby(found, lambda each: each.started_at.astimezone().date()):
        echo(bold(str(started)))
        rows: list[list[Cell]] = [
            [
                it.event_id,
                Styled(it.status, _COLOURS[it.status]),
                wording.milliseconds(it.duration_ms),
                it.event_type,
                it.project,
                _in_brief(items[it.item_id]) if it.item_id in items else "",
            ]
            for it in group
        ]
        echo_table([[*map(dim, headings)], *rows], indent="  ")


def _in_brief(item: WorkItem) -> str:
    return f"{item.id[:11]} {wording.state(item)}: {one_line(item.objective, 40)}"


@click.command(cls=Command)
@click.argument("workflow_id", required=False)
@click.option("--span", metavar="ID", help="Only those in the same trace as this span.")
@json_flag
@with_store
async def status(store: Store, workflow_id: str | None, span: str | None, as_json: bool) -> None:
    """List all that is under way, and the step each is on."""
    found = await traces.active(store, workflow_id, span)
    await warn_if_held_up(store)
    if as_json:
        echo_json([workflow.to_output() for workflow in found])
        return
    rows = [
        [
            it.event_id,
            it.event_type,
            it.project,
            it.item_id or "-",
            wording.milliseconds(it.duration_ms),
            it.activity or "",
        ]
        for it in found
    ]
    echo_table(rows or [["No active workflows."]])
