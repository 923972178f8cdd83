"""A bucket's run in words: how far it has come, and how each unit ended."""

from textual.content import Content

from engine.control import Store
from engine.control.work import buckets
from engine.control.work.buckets import UNDER_WAY, UNFINISHED, BucketRun, UnitProgress, UnitStatus
from foundry_tui.costs import bar
from foundry_tui.reading.passages import GAP, Paragraph, say
from foundry_tui.screens.work.summary import field, when
from foundry_tui.styles import (
    BAD,
    BOLD,
    CAUTION,
    GOOD,
    KEY,
    LIVE,
    MUTED,
    column,
    dotted,
    flat,
    short_ids,
    spread,
    styled,
)
from stores.text import counted

_MARKS = {
    UnitStatus.OPEN: ("○", MUTED),
    UnitStatus.MERGED: ("✓", GOOD),
    UnitStatus.FAILED: ("✗", BAD),
    UnitStatus.REJECTED: ("✗", BAD),
    **dict.fromkeys(UNDER_WAY, ("●", LIVE)),
}
_OWED = ("◆", CAUTION)


def title(run: BucketRun) -> Content:
    return dotted(f"bucket {flat(run.plan.folder.name)}", flat(run.project))


def run_line(run: BucketRun, width: int) -> Content:
    word, (mark, style) = _state(run)
    name = styled(
        (mark, style), f" bucket {flat(run.plan.folder.name)} ", (flat(run.project), MUTED)
    )
    return spread(name, styled((word, style), (f" {_ended(run)}/{len(run.units)}", MUTED)), width)


def unit_line(entry: UnitProgress, width: int) -> Content:
    mark, style = _MARKS.get(entry.status, _OWED)
    name = styled((mark, style), f" {flat(entry.unit.id)} ", (flat(entry.unit.title), MUTED))
    name = name.truncate(max(0, width - len(entry.status) - 1), ellipsis=True)
    return spread(name, styled((entry.status, style)), width)


def describe(run: BucketRun, width: int) -> list[Paragraph]:
    word, (mark, style) = _state(run)
    since = (when(run.finished_at or run.started_at), MUTED)
    said = [say(dotted((word.capitalize(), f"bold {style}"), since), lead=(f"{mark} ", style))]
    if run.halted:
        said.append(say((run.halted, BOLD), lead="  "))
    elif not (run.finished_at or run.stopping):
        said.append(say(("h", KEY), (" ends it after the unit in hand.", MUTED), lead="  "))
    progress = bar(_ended(run), len(run.units), min(20, width // 4), LIVE)
    merged = (f"{run.tally[UnitStatus.MERGED]} merged", MUTED)
    said += [
        GAP,
        field("Units", progress, " ", dotted(f"{_ended(run)}/{len(run.units)}", merged)),
        field("Branch", dotted(run.plan.branch, ("not pushed", MUTED))),
        field("Folder", (str(run.plan.folder), MUTED)),
    ]
    terms = {"Verifier": run.plan.verifier, "Risk": run.plan.risk_tier}
    said += [field(label, flat(text)) for label, text in terms.items() if text]
    if unfinished := [it for it in run.units if it.status in UNFINISHED]:
        said += [GAP, say((f"{counted(len(unfinished), 'unit')} did not merge", BOLD))]
    for it in unfinished:
        lead = styled(_MARKS.get(it.status, _OWED), " ")
        said.append(say(f"{it.unit.id}  ", (short_ids(it.reason), MUTED), lead=lead))
    if run.to_come:
        said += [GAP, say(("Still open", BOLD))]
    width = max((len(it.id) for it in run.to_come), default=0) + 2
    return [*said, *(say((it.title, MUTED), lead=column(it.id, width)) for it in run.to_come)]


def obstacle_to(action: str, run: BucketRun) -> str | None:
    if action == "open":
        return None if any(it.item for it in run.units) else "No unit has been taken yet."
    if action == "control('pause')":
        return "It takes no further unit." if run.finished_at or run.stopping else None
    return "That is for a campaign." if action.startswith("control") else None


async def stop(store: Store, run: BucketRun) -> str:
    await buckets.stop(store, run)
    return "No further unit will be taken."


def _ended(run: BucketRun) -> int:
    return sum(run.tally[status] for status in (UnitStatus.MERGED, *UNFINISHED))


def _state(run: BucketRun) -> tuple[str, tuple[str, str]]:
    if run.finished_at is None:
        return "stopping" if run.stopping else "running", ("●", LIVE)
    if run.halted:
        return "halted", ("‖", CAUTION)
    return "drained", ("✓", GOOD) if run.all_merged else _OWED
