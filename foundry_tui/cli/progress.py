"""Watching work that a command has started."""

import asyncio
import shutil
from collections.abc import Awaitable, Callable
from contextlib import aclosing

import click

from engine.control import Store
from engine.control.activity import feed
from engine.control.host.engines import Launcher, is_stalled
from engine.control.work import queue
from foundry_tui import wording
from foundry_tui.cli.base import EXIT_NOT_LANDED, may_start_engine
from foundry_tui.cli.item_view import echo_outcome
from foundry_tui.cli.output import allows_colour, bold, dim, echo, echo_json, mark
from foundry_tui.text import clean
from stores.events import Event
from stores.text import one_line
from stores.work.items import LandBlocked, State, WorkItem
from stores.work.messages import QuestionAsked

_ERASE_LINE = "\r\x1b[K"


async def leave_running(store: Store) -> None:
    """See that whatever a command has made runnable will be run."""
    if may_start_engine():
        await Launcher(store).ensure()


async def watch_root(
    store: Store,
    root_id: str,
    *,
    err: bool,
    quiet: bool = False,
    narrate: Callable[[], Awaitable[None]] | None = None,
) -> bool:
    """Returns False, without waiting, if --offline leaves nothing to do the work.

    `narrate` is called at each change, to say what has happened in place of the steps.
    """
    if not may_start_engine() and await is_stalled(store):
        echo("No engine is running, and --offline starts none. The work waits for one.", err=True)
        return False
    lively, waits_for = allows_colour(err), ""
    try:
        async with aclosing(
            feed.follow(store, root_id, start_engine=may_start_engine())
        ) as reports:
            async for progress in reports:
                _status_line("", lively, err)
                if narrate:
                    await narrate()
                for event in () if narrate else progress.events:
                    if event.event_type == "block_completed" and not quiet:
                        _echo_step(event, err)
                    elif event.event_type == "merge_queue_joined" and not quiet:
                        place = event.payload["position"]
                        echo(dim(f"  joined the merge queue as #{place}"), err=err)
                    elif event.event_type == "question_asked" and not quiet:
                        _echo_question(QuestionAsked.model_validate(event.payload), err)
                    elif event.event_type in feed.ENDINGS and event.causation_id != root_id:
                        _echo_child(event, err)
                if (
                    progress.waiting
                    and progress.activity not in (waits_for, "ready")
                    and (progress.remedy or not progress.done)
                ):
                    waits_for = progress.activity
                    echo(dim(f"  waiting: {waits_for}"), err=err)
                    if progress.remedy:
                        echo(f"  {progress.remedy}", err=err)
                _status_line("" if progress.done else f"  … {progress.activity}", lively, err)
    except asyncio.CancelledError:
        _status_line("", lively, err)
        echo("Stopped watching. The work carries on: see `foundry queue`.", err=True)
        raise
    return True


async def wait_and_report(
    store: Store, queued: list[WorkItem], *, no_wait: bool, as_json: bool
) -> int:
    """Wait for items, print what became of them, and return the exit code."""
    for item in queued:
        again = "Continuing" if item.outcome.pull_request else "Answered"
        echo(f"{again if item.started_at else 'Queued'} {item.id} in {item.project}", err=as_json)
    await leave_running(store)
    details, waited = [], not no_wait
    for item in queued:
        if waited and len(queued) > 1:
            echo("\n", bold(one_line(item.objective, 72)), dim(f"  {item.id}"), err=as_json)
        waited = waited and await watch_root(store, item.root_event_id, err=as_json)
        details.append(await queue.detail(store, item.id))
        if waited and not as_json:
            echo_outcome(details[-1])
    if as_json:
        shown = [detail.to_output() for detail in details]
        echo_json(shown[0] if len(shown) == 1 else shown)
    landed = all(detail.item.state is State.LANDED for detail in details)
    return EXIT_NOT_LANDED if waited and not landed else 0


def _echo_step(event: Event, err: bool) -> None:
    step = event.payload
    took = wording.milliseconds(step["duration_ms"])
    summary = one_line(step["summary"], 160)
    code, _, note = summary.partition(": ")
    is_ready = code == LandBlocked.AWAITING_OWNER  # It did not land, but nothing went wrong.
    sign = wording.STATE_MARKS[State.PRESERVED] if is_ready else mark(step["success"])
    said = note if is_ready else summary
    echo("  ", sign, f" {step['block']:<25}", dim(f"{took:>7}  "), said, err=err)


def _echo_question(asked: QuestionAsked, err: bool) -> None:
    how = dim(f'  foundry queue tell {asked.item_id[:11]} "..."')
    echo("  ", bold(f"? {asked.question.text}"), how, err=err)


def _echo_child(event: Event, err: bool) -> None:
    state, reason = State(event.payload["state"]), one_line(event.payload["reason"], 160)
    echo(
        "  ",
        mark(state is State.LANDED),
        f" {event.project:<25}",
        dim(f"{state:>7}  "),
        reason,
        err=err,
    )


def _status_line(text: str, lively: bool, err: bool) -> None:
    if lively:
        fitted = clean(text)[: shutil.get_terminal_size().columns - 8]
        click.echo(_ERASE_LINE + fitted, nl=False, err=err)
