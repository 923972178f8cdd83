from datetime import timedelta

import click

from engine.control import Store
from engine.control.activity import stats as figures
from engine.control.activity.stats import Grouping, Stats
from foundry_tui import stats_wording as wording
from foundry_tui.cli.base import DURATION, Command, json_flag, one_of, with_store
from foundry_tui.cli.output import Cell, bold, dim, echo, echo_json, echo_table
from stores import times


@click.command(cls=Command)
@click.option("--since", type=DURATION, default="30d", show_default=True)
@click.option("--by", type=one_of(Grouping), default="project", show_default=True)
@json_flag
@with_store
async def stats(store: Store, since: timedelta, by: str, as_json: bool) -> None:
    """Show how much work landed first time, after repair, or needed you."""
    found = await figures.stats(store, times.now() - since, Grouping(by))
    if as_json:
        echo_json(found.to_output())
        return
    if found.total.pieces:
        _echo_outcomes(found)
    else:
        echo(wording.NOTHING)
    for heading, entries in wording.lists(found):
        echo("\n", bold(heading))
        echo_table([[f"{count:,}", text] for count, text in entries], indent="  ")


def _echo_outcomes(found: Stats) -> None:
    total = found.total
    echo_table(
        [
            [label, f"{count:,}", wording.share(count, total.pieces), dim(remark)]
            for label, count, remark in wording.headline(total)
        ]
    )
    echo()
    titles: list[Cell] = [*map(bold, (found.by.capitalize(), *wording.COLUMNS))]
    echo_table([titles, *([it.key, *wording.cells(it)] for it in (*found.groups, total))])
    for note in wording.notes(total):
        echo(dim(note))
