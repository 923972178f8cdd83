"""Where a loop's time went, by the word of whoever worked it. Pure."""

from datetime import datetime
from itertools import pairwise

from engine.control.loops.loop import Loop, Phase
from stores.record import Record


class Timing(Record):
    """In whole seconds on the clock, which says nothing of a processor's or a model's time."""

    current: Phase | None
    phases: dict[Phase, int]
    unattributed: int
    total: int


def timing_of(loop: Loop, now: datetime) -> Timing:
    end = loop.ended_at or now
    spent = dict.fromkeys(Phase, 0)
    marks = [*((it.phase, it.at) for it in loop.phases), (None, end)]
    for (phase, began), (_, ended) in pairwise(marks):
        if phase:
            spent[phase] += _seconds(began, ended)
    total = max(_seconds(loop.started_at, end), sum(spent.values()))
    return Timing(
        current=loop.phase, phases=spent, unattributed=total - sum(spent.values()), total=total
    )


def _seconds(began: datetime, ended: datetime) -> int:
    return max(0, int((ended - began).total_seconds()))  # A clock can be set back.
