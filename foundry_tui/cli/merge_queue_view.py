"""Merge queues, and changes that touch the same files, as the command line shows them."""

from collections.abc import Iterable

from engine.control.work.merge_queue import MergeQueue
from engine.control.work.overlaps import Overlaps
from foundry_tui.cli.output import Cell, bold, dim, echo, echo_table
from stores.record import Json
from stores.text import one_line
from stores.work.items import State

_LONGEST_OBJECTIVE = 48


def echo_merge_queues(queues: Iterable[MergeQueue]) -> None:
    for queue in queues:
        echo("\n", bold(f"Merge queue of {queue.project}"))
        lines = [(f"#{it.position}", it.id, it.objective, it.progress) for it in queue.entries]
        for it in queue.fell_out:
            now = "being repaired" if it.state is State.RUNNING else it.state
            lines.append(("out", it.id, it.objective, f"{now}: {it.reason}"))
        table: list[list[Cell]] = [
            [place, dim(item_id[:11]), one_line(objective, _LONGEST_OBJECTIVE), one_line(said, 200)]
            for place, item_id, objective, said in lines
        ]
        echo_table(table, indent="  ")


def overlaps_output(overlaps: Overlaps, item_id: str) -> Json:
    return {"overlaps": [it.to_output() for it in overlaps[item_id]]} if item_id in overlaps else {}


def echo_overlaps(overlaps: Overlaps, item_ids: Iterable[str]) -> None:
    """Each pair once."""
    table: list[list[Cell]] = []
    listed: set[str] = set()
    for item_id in item_ids:
        listed.add(item_id)
        others = (it for it in overlaps.get(item_id, ()) if it.id not in listed)
        table += [[f"{item_id[:11]} and {it.id[:11]}", one_line(it.files)] for it in others]
    if table:
        echo("\n", bold("Touching the same files"))
        echo_table(table, indent="  ")
