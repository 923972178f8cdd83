"""A merge queue, and changes that touch the same files, on the Work screen."""

from collections.abc import Sequence

from textual.content import Content

from engine.control.work.merge_queue import MergeQueue, QueuedChange
from engine.control.work.overlaps import Overlap
from foundry_tui.reading.passages import GAP, Paragraph, say
from foundry_tui.styles import (
    BAD,
    BOLD,
    CAUTION,
    GOOD,
    LIVE,
    MUTED,
    OVERLAP,
    flat,
    state_mark,
    styled,
)
from stores.work.items import State
from stores.work.merge_queue import EntryState

_STYLES = {EntryState.WAITING: MUTED, EntryState.PASSED: GOOD, EntryState.FAILED: BAD}


def place_note(entry: QueuedChange) -> Content:
    return styled((f"#{entry.position} {entry.state}", _style(entry)))


def queue_lines(queue: MergeQueue | None, selected: str) -> list[Paragraph]:
    if queue is None:
        return []

    def name(item_id: str, objective: str, lead: Content) -> Paragraph:
        here = item_id == selected
        text = styled((flat(objective), BOLD if here else ""))
        return Paragraph(text, styled("▸ " if here else "  ", lead, " "), wraps=False)

    lines = [GAP, say(("Merge queue", BOLD), ("  in landing order", MUTED))]
    for entry in queue.entries:
        state = str(entry.state)
        rest = entry.progress.removeprefix(state)
        lines += [
            name(entry.id, entry.objective, styled((f"{entry.position:>2}", MUTED))),
            say((state, _style(entry)), (rest, MUTED), lead="     "),
        ]
    if queue.fell_out:
        lines.append(say(("Fell out", BOLD)))
    for fallen in queue.fell_out:
        repairing = "being repaired. " * (fallen.state is State.RUNNING)
        lines += [
            name(fallen.id, fallen.objective, styled(" ", state_mark(fallen.state))),
            say((repairing, LIVE), (flat(fallen.reason), MUTED), lead="     "),
        ]
    return lines


def overlap_lines(overlaps: Sequence[Overlap]) -> list[Paragraph]:
    lines = [
        say(it.name, (f"  {it.files}", MUTED), lead=(f"   {OVERLAP} ", CAUTION)) for it in overlaps
    ]
    return [GAP, say(("Touches the same files as", BOLD)), *lines] if lines else []


def _style(entry: QueuedChange) -> str:
    return _STYLES.get(entry.state, LIVE)
