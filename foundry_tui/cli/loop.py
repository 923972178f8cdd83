import sys
from collections.abc import Sequence
from pathlib import Path

import click

from engine.control import Store
from engine.control.loops import Claim, Judgement, Risk, Stage, Status, Tree, review_from
from foundry_tui.cli.base import EXIT_ERROR, EXIT_NOT_LANDED, Group, json_flag, one_of, with_store
from foundry_tui.cli.item_view import echo_gates
from foundry_tui.cli.loop_view import counts, echo_loop, echo_suites, headline
from foundry_tui.cli.output import dim, echo, echo_json, warn
from stores.runs import failures
from stores.settings.gates import GATES_FILE, Gate

_QUESTION = "Would you like to run the test suite now?"
_COUNTS = "SUITE=N,..."

summary_option = click.option("-s", "--summary", default="", metavar="TEXT", help="What was done.")
evidence_option = click.option(
    "-e", "--evidence", type=Path, metavar="FILE", help="Written since the last iteration. Needed."
)
passing_option = click.option(
    "--passing", metavar=_COUNTS, help="Tests that you know to pass. A count may not fall."
)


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
    tree = await Tree.around(store, Path())
    begun = await tree.start(
        prompt, criteria=criteria, risk=Risk(risk), maximum=maximum, issue=issue
    )
    echo_json(begun.to_output()) if as_json else echo_loop(begun, ())


@loop.command()
@json_flag
@with_store
async def status(store: Store, as_json: bool) -> None:
    """Show the loop, and what stands in the way of completing it."""
    tree = await Tree.around(store, Path())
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
    tree = await Tree.around(store, Path())
    now = await tree.iterate(Claim(summary, evidence, passing), review)
    echo_json(now.to_output()) if as_json else echo(headline(now))
    if now.status is Status.STUCK:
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
    tree = await Tree.around(store, Path())
    suites = tree.gates(suites=True)
    done = await tree.complete(Claim(summary, evidence, passing))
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
        return click.confirm(_QUESTION, default=False, err=True)
    except click.Abort:  # The loop is complete all the same.
        echo(err=True)
        return False


def _announce(gate: Gate) -> None:
    echo(dim(f"  … {gate.name}"), err=True)


@loop.command()
@click.option("-r", "--reason", default="", metavar="TEXT")
@json_flag
@with_store
async def cancel(store: Store, reason: str, as_json: bool) -> None:
    """Give the loop up. Your files stay as they are."""
    ended = await (await Tree.around(store, Path())).cancel(reason)
    echo_json(ended.to_output()) if as_json else echo(headline(ended))


@loop.command()
@json_flag
@with_store
async def preflight(store: Store, as_json: bool) -> int:
    """Run the gates that are not test suites. Exits 1 if a required one fails."""
    tree = await Tree.around(store, Path())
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
    tree = await Tree.around(store, Path())
    now = await (tree.current() if wanted is None else tree.set_baseline(wanted))
    echo_json({"baseline": now.baseline}) if as_json else echo(counts(now) or "No counts yet.")


@loop.command("review-packet")
@click.option("--stage", type=one_of(Stage), default="final", help="boundary is for a plan.")
@click.option("--requirements", type=Path, metavar="FILE", help="What to judge the work against.")
@json_flag
@with_store
async def review_packet(store: Store, stage: str, requirements: Path | None, as_json: bool) -> None:
    """Write what a reviewer needs to a file, and print its path."""
    tree = await Tree.around(store, Path())
    path = await tree.write_packet(Stage(stage), requirements)
    echo_json({"packet": str(path), "stage": stage}) if as_json else echo(str(path))
