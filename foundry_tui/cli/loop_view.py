"""A loop in words."""

from collections.abc import Sequence

from engine.control.loops import Loop
from foundry_tui import wording
from foundry_tui.cli.item_view import echo_gates
from foundry_tui.cli.output import Cell, bold, dim, echo, echo_fields, echo_table, mark
from stores.text import counted, one_line


def headline(loop: Loop) -> str:
    return f"Iteration {len(loop.history)}/{loop.terms.max_iterations}: the loop is {loop.status}."


def counts(loop: Loop) -> str:
    return ", ".join(f"{suite}={count}" for suite, count in loop.baseline.items())


def echo_loop(loop: Loop, obstacles: Sequence[str]) -> None:
    terms, last = loop.terms, loop.last_iteration_at
    echo(bold(headline(loop)))
    echo_fields(
        [
            ("Prompt", terms.prompt),
            ("Criteria", terms.criteria),
            ("Issue", terms.issue),
            ("Risk", f"{terms.risk}, so at least {counted(terms.risk.minimum, 'iteration')}"),
            ("Folder", terms.folder),
            ("Started", wording.stamp(loop.started_at)),
            ("Last", last and wording.stamp(last)),
            ("Passing", counts(loop) or None),
            ("Cancelled", loop.cancellation and loop.cancellation.reason),
            ("Completed", loop.completion and (loop.completion.summary or None)),
        ]
    )
    if loop.history:
        echo()
        _echo_history(loop)
    if obstacles:
        echo("\n", bold("Before it can complete"))
    for obstacle in obstacles:
        echo("  ", mark(False), f" {obstacle}")
    if loop.completion:
        echo_suites(loop)


def echo_suites(loop: Loop) -> None:
    echo_gates(loop.suites)
    echo(f"Test suites: {loop.suites_outcome.replace('_', ' ')}")


def _echo_history(loop: Loop) -> None:
    rows: list[list[Cell]] = []
    for it in loop.history:
        changed = dim("changed" if it.changed_tree else "no change")
        rows.append([str(it.iteration), changed, one_line(it.summary, 60)])
        review = it.review
        rows[-1].append(
            f"{review.reviewer}: {review.verdict}, {review.high} high, {review.medium} medium"
            if review
            else ""
        )
    echo_table(rows, indent="  ")
