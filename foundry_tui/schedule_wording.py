"""How firings read, on screen and on the command line alike."""

from datetime import datetime

from engine.control.upkeep.schedule import FiringEntry
from stores import times
from stores.hosting.firings import MOST_COUNTED, FiringKind

_MARKS = {"queued": "○", "running": "●", "succeeded": "✓", "failed": "✗", "cancelled": "–"}


def when(moment: datetime) -> str:
    """As short as it can be without doubt about the day."""
    local = moment.astimezone()
    days = abs((local.date() - times.today()).days)
    return (
        f"{local:%H:%M}"
        if days == 0
        else f"{local:%a %H:%M}"
        if days < 4
        else f"{local:%d %b %H:%M}"
    )


def tally(count: int) -> str:
    return f"{MOST_COUNTED}+" if count >= MOST_COUNTED else str(count)


def verdict(entry: FiringEntry) -> str:
    if entry.result:
        return f"{_MARKS[entry.result.outcome]} {entry.result.outcome}"
    word = "missed" if entry.firing.fate is FiringKind.MISSED else "skipped"
    return f"! {word}" if entry.firing.count == 1 else f"! {tally(entry.firing.count)} {word}"


def description(entry: FiringEntry) -> str:
    if entry.result is None:
        return entry.firing.reason or "no engine was running, or the host was asleep"
    return entry.result.summary + " (run by hand)" * (entry.firing.fate is FiringKind.BY_HAND)
