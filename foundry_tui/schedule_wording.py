"""How firings read, on screen and on the command line alike."""

from datetime import datetime
from typing import TYPE_CHECKING

from engine.control.upkeep.schedule import FiringEntry
from stores import times
from stores.hosting.firings import MOST_COUNTED, FiringKind
from stores.text import one_line

if TYPE_CHECKING:  # The header uses this module, and must not wait for workflows to load.
    from engine.control.upkeep.triggers import Standing

_OVERLAP = {True: "skip", False: "queue"}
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


def state_of(trigger: "Standing") -> str:
    if not trigger.enabled:
        return "off"
    return "on, file changed" if trigger.changed else "on"


def causes(trigger: "Standing") -> str:
    return one_line("; ".join(map(str, trigger.on)))


def rules_of(trigger: "Standing") -> list[tuple[str, str]]:
    """A label and a line for each entry of its `on`."""
    return [
        ("Or on" if number else "Starts on", f"{on} (overlap: {_OVERLAP[on.skips_overlap]})")
        for number, on in enumerate(trigger.on)
    ]


def change_in(trigger: "Standing") -> str:
    names = ", ".join(path.name for path in trigger.changed)
    return f"It runs the copy that you switched on, and {names} has changed since."
