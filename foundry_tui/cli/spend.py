from collections.abc import Sequence
from datetime import timedelta

import click

from engine.control import Store
from engine.control.activity import spend as ledger
from engine.control.activity.spend import Grouping, Tally
from foundry_tui import wording
from foundry_tui.cli.base import DURATION, Command, json_flag, one_of, with_store
from foundry_tui.cli.output import Cell, bold, dim, echo, echo_json, echo_table, warn
from foundry_tui.spend_wording import no_price, why_no_cost
from stores import times
from stores.text import counted, dollars


@click.command(cls=Command)
@click.option("--since", type=DURATION, default="7d", show_default=True)
@click.option("--by", type=one_of(Grouping), default="project", show_default=True)
@json_flag
@with_store
async def spend(store: Store, since: timedelta, by: str, as_json: bool) -> None:
    """Show the tokens and dollars that agents have used."""
    found = await ledger.spend(store, times.now() - since, Grouping(by))
    if problem := store.pacing.problem():  # The cap shown is then not the one that was written.
        warn(problem)
    if as_json:
        echo_json(found.to_output())
        return
    echo_tallies(by.capitalize(), found.groups, found.total)
    cap = (
        "no daily cap"
        if found.today.cap_usd is None
        else f"the daily cap is {dollars(found.today.cap_usd)}"
    )
    echo(f"\nToday: {dollars(found.today.usd)}; {cap}.")


def echo_tallies(heading: str, groups: Sequence[Tally], total: Tally) -> None:
    titles: list[Cell] = [*map(bold, (heading, "Runs", "Time", "Tokens", "Cost", "Not counted"))]
    echo_table([titles, *map(_row, groups), _row(total)])
    if total.unpriced_models:
        echo(dim(no_price(total)))
    for limitation in total.limitations:
        echo(dim(f"Partial: {limitation}"))
    for fault in total.usage_faults:
        echo(f"Not counted: {fault}")


def _row(tally: Tally) -> list[Cell]:
    apart = [
        f"{counted(tally.unmeasured, 'run')} unmeasured" if tally.unmeasured else "",
        f"{tally.running} running" if tally.running else "",
    ]
    doubt = " (estimate)" if tally.estimated_usd else " (partial)" * bool(tally.partial)
    cost = why_no_cost(tally) or dollars(tally.usd) + doubt
    return [
        tally.key,
        str(tally.runs),
        wording.duration(timedelta(seconds=tally.seconds)),
        f"{tally.total_tokens:,}" if tally.total_tokens else "-",
        "-" if tally.runs and tally.runs == tally.running else cost,
        ", ".join(filter(None, apart)),
    ]
