"""`foundry loop`, and a loop in words."""

import sys
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

import click

from engine.control import Store
from engine.control.loops.controls import (
    Judgement,
    Loop,
    LoopClaim,
    LoopStatus,
    Phase,
    ReviewPoint,
    Risk,
    WorkingTree,
    review_from,
)
from foundry_tui import wording
from foundry_tui.cli.base import (
    EXIT_ERROR,
    EXIT_NOT_LANDED,
    Group,
    confirm,
    json_flag,
    one_of,
    with_store,
)
from foundry_tui.cli.host import CHECK_MARKS
from foundry_tui.cli.item_view import echo_gates
from foundry_tui.cli.output import (
    Cell,
    bold,
    dim,
    echo,
    echo_fields,
    echo_json,
    echo_table,
    mark,
    warn,
)
from stores.settings.gates import GATES_FILE, Gate
from stores.text import counted, one_line
from stores.work.runs import failures

_QUESTION = "Would you like to run the test suite now?"
_COUNTS = "SUITE=N,..."

summary_option = click.option("-s", "--summary", default="", metavar="TEXT", help="What was done.")
evidence_option = click.option(
    "-e", "--evidence", type=Path, metavar="FILE", help="Written since the last iteration. Needed."
)
passing_option = click.option(
    "--passing", metavar=_COUNTS, help="Tests that you know to pass. A count may not fall."
)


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
            ("Phase", loop.phase),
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


@click.group(cls=Group)
def loop() -> None:
    """A completion gate for work done by hand in this working tree."""


@loop.command()
@click.option("-p", "--prompt", required=True, metavar="TEXT", help="What the work is for.")
@click.option("-m", "--max", "maximum", type=int, default=20, show_default=True, help="Iterations.")
@click.option("-c", "--criteria", default="IMPLEMENTATION_REVIEWED", help="What complete means.")
@click.option("-i", "--issue", metavar="N", help="The issue that it belongs to.")
@click.option(
    "--risk", type=one_of(Risk), default="standard", help="At least 1, 2, 3 or 5 iterations."
)
@json_flag
@with_store
async def start(
    store: Store,
    prompt: str,
    maximum: int,
    criteria: str,
    issue: str | None,
    risk: str,
    as_json: bool,
) -> None:
    """Begin a loop, before changing anything."""
    tree = await WorkingTree.around(store, Path())
    begun = await tree.start(
        prompt, criteria=criteria, risk=Risk(risk), maximum=maximum, issue=issue
    )
    echo_json(begun.to_output()) if as_json else echo_loop(begun, ())


@loop.command()
@json_flag
@with_store
async def status(store: Store, as_json: bool) -> None:
    """Show the loop, and what stands in the way of completing it."""
    tree = await WorkingTree.around(store, Path())
    found = await tree.latest()
    if found is None:
        echo_json({"active": False}) if as_json else echo(f"No loop has run in {tree.folder}.")
    elif as_json:
        echo_json(found.to_output() | {"obstacles": await tree.obstacles(found)})
    else:
        echo_loop(found, await tree.obstacles(found))


@loop.command()
@summary_option
@evidence_option
@passing_option
@click.option("--verdict", type=one_of(Judgement), help="A reviewer's, on the tree as it stands.")
@click.option("--reviewer", metavar="NAME")
@click.option("--high", type=click.IntRange(min=0), metavar="N", help="Their high findings.")
@click.option("--medium", type=click.IntRange(min=0), metavar="N", help="Their medium findings.")
@json_flag
@with_store
async def iterate(
    store: Store,
    summary: str,
    evidence: Path | None,
    passing: str | None,
    verdict: str | None,
    reviewer: str | None,
    high: int | None,
    medium: int | None,
    as_json: bool,
) -> None:
    """Record one pass, with its evidence and any review."""
    review = review_from(Judgement(verdict) if verdict else None, reviewer, high, medium)
    tree = await WorkingTree.around(store, Path())
    now = await tree.iterate(LoopClaim(summary, evidence, passing), review)
    echo_json(now.to_output()) if as_json else echo(headline(now))
    if now.status is LoopStatus.STUCK:
        warn("the loop is under Needs you until the tree changes, or you complete or cancel it.")


@loop.command()
@summary_option
@evidence_option
@passing_option
@click.option("-y", "--yes", is_flag=True, help="Run the test suites afterwards, without asking.")
@json_flag
@with_store
async def complete(
    store: Store, summary: str, evidence: Path | None, passing: str | None, yes: bool, as_json: bool
) -> int:
    """Close an approved loop, then offer to run the test suites.

    Exits 1 if it is refused, and 3 if it is complete and a required suite then fails.
    """
    tree = await WorkingTree.around(store, Path())
    suites = tree.gates(suites=True)
    done = await tree.complete(LoopClaim(summary, evidence, passing))
    echo(headline(done), err=as_json)
    if suites and (yes or _wants_to_run(suites)):
        done = await tree.run_suites(done, _announce)
    if as_json:
        offer = {"question": _QUESTION, "gates": [gate.to_output() for gate in suites]}
        echo_json(done.to_output() | ({"offer": offer} if suites and not done.suites else {}))
    else:
        echo_suites(done)
    return EXIT_NOT_LANDED if failures(done.suites) else 0


def _wants_to_run(suites: Sequence[Gate]) -> bool:
    for gate in suites:
        echo(f"  {gate.name}  ", dim(gate.command), err=True)
    if not sys.stdin.isatty():
        echo(f"{_QUESTION} There is no terminal to answer from.", err=True)
        return False
    try:
        return confirm(_QUESTION, default=False)
    except click.Abort:  # The loop is complete all the same.
        return False


def _announce(gate: Gate) -> None:
    echo(dim(f"  … {gate.name}"), err=True)


@loop.command()
@click.option("-r", "--reason", default="", metavar="TEXT")
@json_flag
@with_store
async def cancel(store: Store, reason: str, as_json: bool) -> None:
    """Give the loop up. Your files stay as they are."""
    ended = await (await WorkingTree.around(store, Path())).cancel(reason)
    echo_json(ended.to_output()) if as_json else echo(headline(ended))


@loop.command()
@json_flag
@with_store
async def preflight(store: Store, as_json: bool) -> int:
    """Run the gates that are not test suites. Exits 1 if a required one fails."""
    tree = await WorkingTree.around(store, Path())
    results = await tree.preflight(_announce)
    suites = [gate.name for gate in tree.gates(suites=True)]
    if as_json:
        shown = [result.to_output() for result in results]
        echo_json({"success": not failures(results), "results": shown, "suites_not_run": suites})
    else:
        echo_gates(results)
        if not results:
            echo(f"Nothing was checked: {GATES_FILE} has no gate but suites, or is missing.")
        if suites:
            echo(f"Suites not run: {', '.join(suites)}")
    return EXIT_ERROR if failures(results) else 0


@loop.command()
@click.option("-c", "--count", "wanted", metavar=_COUNTS, help="Set these, even to less.")
@json_flag
@with_store
async def baseline(store: Store, wanted: str | None, as_json: bool) -> None:
    """Show the pass counts that may not fall, or change them on purpose."""
    tree = await WorkingTree.around(store, Path())
    now = await (tree.current() if wanted is None else tree.set_baseline(wanted))
    echo_json({"baseline": now.baseline}) if as_json else echo(counts(now) or "No counts yet.")


@loop.command("review-packet")
@click.option("--stage", type=one_of(ReviewPoint), default="final", help="boundary is for a plan.")
@click.option("--requirements", type=Path, metavar="FILE", help="What to judge the work against.")
@json_flag
@with_store
async def review_packet(store: Store, stage: str, requirements: Path | None, as_json: bool) -> None:
    """Write what a reviewer needs to a file, and print its path."""
    tree = await WorkingTree.around(store, Path())
    path = await tree.write_packet(ReviewPoint(stage), requirements)
    echo_json({"packet": str(path), "stage": stage}) if as_json else echo(str(path))


@loop.command("reviewer-check")
@click.option("--packet", type=Path, required=True, metavar="FILE", help="From review-packet.")
@click.option("--reviewer", required=True, metavar="NAME", help="Who is asking.")
@json_flag
@with_store
async def reviewer_check(store: Store, packet: Path, reviewer: str, as_json: bool) -> int:
    """Find out, as the reviewer, whether the packet is current and all of it can be read.

    It records nothing and approves nothing. Exits 1 if something is in the way.
    """
    checks = await (await WorkingTree.around(store, Path())).check_reviewer(packet)
    ready, name = all(check.status == "ok" for check in checks), one_line(reviewer)
    if as_json:
        echo_json({"ready": ready, "reviewer": name, "checks": [it.to_output() for it in checks]})
    else:
        for check in checks:
            fix = dim(f"  {check.fix}" if check.fix else "")
            echo(CHECK_MARKS[check.status], bold(f" {check.subject:<9}"), check.detail, fix)
        echo(f"{name} can{'' if ready else 'not'} review from here.")
    return 0 if ready else EXIT_ERROR


@loop.command()
@json_flag
@with_store
async def affected(store: Store, as_json: bool) -> None:
    """List the tests that name code changed since the loop began. It runs none."""
    found = await (await WorkingTree.around(store, Path())).affected()
    if as_json:
        echo_json(found.to_output())
        return
    rows: list[list[Cell]] = [
        [test.path, dim(", ".join([*["changed"] * test.changed, *test.names]))]
        for test in found.tests
    ]
    echo_table(rows)
    if found.unnamed:
        echo(f"No test names {', '.join(found.unnamed)}.")
    if not found.changed:
        echo("Nothing has changed since the loop began.")


@loop.command()
@click.option("--phase", type=one_of(Phase), help="Count the time from now on as this.")
@click.option("--stop", is_flag=True, help="Count it as no phase.")
@json_flag
@with_store
async def timing(store: Store, phase: str | None, stop: bool, as_json: bool) -> None:
    """Show where the loop's time has gone, or say what it goes on from now."""
    if phase and stop:
        raise click.UsageError("Give --phase or --stop, not both.")
    tree = await WorkingTree.around(store, Path())
    if phase or stop:
        await tree.begin_phase(Phase(phase) if phase else None)
    spent = await tree.timing()
    if as_json:
        echo_json(spent.to_output())
        return
    parts = [*spent.phases.items(), ("unattributed", spent.unattributed), ("total", spent.total)]
    echo_table(
        [
            [
                name,
                wording.duration(timedelta(seconds=seconds)),
                dim("now" * (name == spent.current)),
            ]
            for name, seconds in parts
        ]
    )
