from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import click

from engine.control import Store
from engine.control.work import queue as ledger
from engine.control.work.overlaps import OverlapFinder
from foundry_tui.cli.base import DURATION, LazyGroup, Parsed, json_flag, one_of, with_store
from foundry_tui.cli.merge_queue_view import echo_merge_queues, echo_overlaps, overlaps_output
from foundry_tui.cli.output import bold, dim, echo, echo_json
from foundry_tui.cli.row_view import echo_rows
from stores import times
from stores.work.items import ItemFilter, Section, State
from stores.work.source import Source

F = TypeVar("F", bound=Callable[..., Any])

_SETTLED_SHOWN = 20
_ELSEWHERE = {
    "show": "queue.showing",
    **dict.fromkeys(["edit", "top", "ask", "follow-up"], "queue.directions"),
    "shell": "queue.by_hand",
    **dict.fromkeys(["diff", "log"], "queue.evidence"),
    **dict.fromkeys(["comment", "comments"], "queue.commenting"),
    "tell": "queue.telling",
    **dict.fromkeys(["decide", "resume", "land", "revert", "mend"], "queue.follow_ups"),
    **dict.fromkeys(["hold", "release", "cancel", "close", "stop", "reconcile"], "queue.controls"),
}


@dataclass(frozen=True)
class _Filters:
    project: str | None = None
    state: tuple[str, ...] = ()
    source: Source | None = None
    since: timedelta | None = None
    limit: int | None = None
    as_json: bool = False


def _filter_options(command: F) -> F:
    for option in (
        json_flag,
        click.option("--limit", type=click.IntRange(min=1), metavar="N", help="The most to list."),
        click.option("--since", type=DURATION, help="Only what changed state within this long."),
        click.option(
            "--source", type=Parsed("kind:ref", Source.parse), help="Such as operator:HOST."
        ),
        click.option(
            "--state", type=one_of(State), metavar="STATE", multiple=True, help="Repeatable."
        ),
        click.option("--project", metavar="NAME"),
    ):
        command = option(command)
    return command


@click.group(cls=LazyGroup, elsewhere=_ELSEWHERE, invoke_without_command=True)
@_filter_options
@click.pass_context
def queue(context: click.Context, /, **options: Any) -> None:
    """List the work, and steer it. Any unique prefix of an id will do."""
    context.obj = _given(options)
    if context.invoked_subcommand is None:
        _list(tuple(Section), _Filters(**context.obj))
    elif context.obj.keys() - {"as_json"} and context.invoked_subcommand != "open":
        context.fail("Filters apply to lists, which are `queue` and `queue open`.")
    elif context.obj:
        context.default_map = {context.invoked_subcommand: {"as_json": "as_json" in context.obj}}


@queue.command("open")
@_filter_options
@click.pass_obj
def open_(before: dict[str, Any], /, **options: Any) -> None:
    """List only what needs you."""
    _list((Section.OPEN,), _Filters(**before | _given(options)))


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value not in (None, False, ())}


@with_store
async def _list(store: Store, sections: tuple[Section, ...], filters: _Filters) -> None:
    if filters.project:
        await ledger.require_known_project(store, filters.project)
    only = ItemFilter(
        project=filters.project,
        states=tuple(map(State, filters.state)),
        source=filters.source,
        since=None if filters.since is None else times.now() - filters.since,
        pieces=not filters.as_json,
    )
    limits = dict.fromkeys(sections, filters.limit)
    if Section.SETTLED in limits and not filters.as_json:
        limits[Section.SETTLED] = filters.limit or _SETTLED_SHOWN
    found, room = await ledger.overview(store, limits, only), filters.limit
    for section, rows in found.items():
        found[section] = rows[:room]
        room = None if room is None else room - len(found[section])
    escalated, outages = await ledger.needs_besides_items(store, only)
    shared = []
    if await ledger.missions_may_need_the_owner(store):
        from engine.control.initiatives import views

        shared = await views.needing_the_owner(store, only)
    running = found.get(Section.RUNNING, [])
    queues = await ledger.merge_queues_of(store, running)
    overlaps = await OverlapFinder(store).among([row.item for row in running])
    if filters.as_json:
        listed = [
            row.item.to_output() | overlaps_output(overlaps, row.item.id)
            for rows in found.values()
            for row in rows
        ]
        down = {"provider_outages": [each.to_output() for each in outages]} if outages else {}
        echo_json(
            {
                "items": listed,
                "escalated_campaigns": [m.to_brief_output() for m in escalated],
                **({"initiatives": [each.to_output() for each in shared]} if shared else {}),
                **down,
                **({"merge_queues": [each.to_output() for each in queues]} if queues else {}),
            }
        )
        return
    headings = {
        Section.RUNNING: "Running",
        Section.QUEUED: "Queued",
        Section.OPEN: "Open — needs a person",
        Section.SETTLED: f"Settled (last {limits.get(Section.SETTLED)})",
    }
    for number, (section, rows) in enumerate(found.items()):
        echo("\n" if number else "", bold(headings[section]))
        echo_rows(rows)
        left_out = await ledger.count(store, section, only) - len(rows) if filters.limit else 0
        if left_out > 0:
            echo(dim(f"  ({left_out} beyond --limit)"))
        if section is Section.OPEN and (shared or escalated or outages):
            from foundry_tui.cli.campaign_view import echo_escalated
            from foundry_tui.cli.initiative_view import echo_needing

            echo_needing(shared)
            echo_escalated(escalated)
            for outage in outages:
                echo(
                    f"  {outage.reason}\n",
                    dim(f"    next: foundry pacing resume --provider {outage.provider}"),
                )
        elif not rows and not left_out:
            echo(dim("  (none)"))
        if section is Section.RUNNING:
            echo_merge_queues(queues)
            echo_overlaps(overlaps, [row.item.id for row in rows])
    if found.get(Section.RUNNING) or found.get(Section.QUEUED):
        from foundry_tui.cli.held_up import warn_if_held_up  # It loads the scheduler.

        await warn_if_held_up(store)
