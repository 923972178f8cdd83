"""Lists of work items, as the command line shows them."""

from collections.abc import Sequence

from engine.control.work.queue import Row
from foundry_tui import history_wording as history
from foundry_tui import wording
from foundry_tui.cli.output import Cell, Styled, dim, echo_table
from stores.text import one_line, shorten
from stores.work.items import State, WorkItem

STATE_COLOURS = {
    State.RUNNING: "cyan",
    State.PRESERVED: "yellow",
    State.NEEDS_DECISION: "magenta",
    State.FAILED: "red",
    State.LANDED: "green",
}


def state_of(item: WorkItem) -> Styled:
    return Styled(wording.state(item), STATE_COLOURS.get(item.state))


def echo_rows(rows: Sequence[Row]) -> None:
    """Two lines a row: its record, then what it is for."""
    table: list[list[Cell]] = [
        [
            row.item.id,
            row.item.project,
            dim(row.item.kind),
            dim(row.item.lane),
            dim(str(row.piece[0].source or "-")),
            _standing(row),
            dim(wording.stamp(row.since)),
            _reason(row),
        ]
        for row in rows
    ]
    echo_table(
        table, indent="  ", notes=[dim(f"    {one_line(row.objective, 96)}") for row in rows]
    )


def _standing(row: Row) -> Styled:
    return Styled(history.REVERTED) if row.reverted_by else state_of(row.item)


def _reason(row: Row) -> str:
    item = row.latest
    remarks = [
        row.under_way,
        f"merge queue #{row.in_queue.position}" if row.in_queue else "",
        row.activity if row.activity != item.reason else "",
        f"continues {', '.join(item.continues)}" if item.continues else "",
        f"followed up by {item.followed_by}" if row.being_followed_up else "",
        f"{len(row.linked)} linked items" if row.linked else "",
    ]
    reason = shorten(history.reason_of(row), 200)
    if row.need:
        reason = f"{row.need}: {reason}"
    return reason + "".join(f" ({remark})" for remark in remarks if remark)
