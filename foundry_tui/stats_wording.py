"""How the figures of `foundry stats` read, in the command and on the screen alike."""

from collections.abc import Iterator
from datetime import timedelta

from engine.control.activity.stats import Outcomes, Stats
from foundry_tui import wording
from stores.text import counted, dollars

NOTHING = "No work has ended in this time."
COLUMNS = ("Work", "First time", "Repaired", "Needed you", "Reverted", "Cost", "Time")
_CAUSES = {
    "agent": "the agent broke down",
    "guard": "a guard",
    "hook": "a commit hook",
    "gates": "a red gate",
    "review": "the review",
    "conflict": "a conflict",
    "pull_request": "its pull request",
    "question": "a question",
    "failed": "a failed run",
    "stopped": "stopped by you",
    "trunk_red": "a red trunk",
    "gate_flaky": "a flaky gate",
    "awaiting_owner": "ready to land",
}


def share(part: int, whole: int) -> str:
    """Only none is 0%, and only all is 100%."""
    percent = round(100 * part / whole) if whole else 0
    return f"{min(max(percent, 1), 99) if 0 < part < whole else percent}%"


def headline(total: Outcomes) -> list[tuple[str, int, str]]:
    """A label, its count, and a remark."""
    parts = {
        "landed": total.landed - total.landed_first_time - total.landed_after_repair,
        "waiting": total.waiting,
        "resumed": total.resumed,
        "closed": total.pieces - total.landed - total.waiting - total.resumed,
    }
    since_then = ", ".join(f"{count:,} {state}" for state, count in parts.items() if count)
    return [
        ("Landed first time", total.landed_first_time, ""),
        ("Landed after repair", total.landed_after_repair, ""),
        ("Needed you", total.needed_owner, since_then),
    ]


def cells(outcomes: Outcomes) -> list[str]:
    """One for each of `COLUMNS`."""
    endings = (count for _, count, _ in headline(outcomes))
    return [
        f"{outcomes.pieces:,}",
        *(f"{count:,} ({share(count, outcomes.pieces)})" if count else "-" for count in endings),
        f"{outcomes.reverted:,}" if outcomes.reverted else "-",
        _cost(outcomes),
        _time(outcomes),
    ]


def _cost(outcomes: Outcomes) -> str:
    if outcomes.usd_per_landing is None:
        return "unmeasured" if outcomes.landed else "-"
    return "≥" * bool(outcomes.unmeasured_runs) + dollars(outcomes.usd_per_landing)


def _time(outcomes: Outcomes) -> str:
    seconds = outcomes.median_seconds_to_land
    return "-" if seconds is None else wording.duration(timedelta(seconds=seconds))


def lists(stats: Stats) -> Iterator[tuple[str, list[tuple[int, str]]]]:
    """Those that are not empty, each with its heading."""
    for heading, causes in (
        ("Sent back to the agent for", stats.repair_causes),
        ("Needed you for", stats.owner_causes),
    ):
        if causes:
            yield heading, [(it.count, _cause(it.cause)) for it in causes]
    if stats.flaky_gates:
        yield "Flaky gates", [(it.count, f"{it.gate} in {it.project}") for it in stats.flaky_gates]


def _cause(cause: str) -> str:
    return _CAUSES.get(cause, cause.replace("_", " "))


def notes(total: Outcomes) -> Iterator[str]:
    yield "Cost is all that was spent, divided by the landings. Time is the median to land."
    if total.unmeasured_runs:
        yield f"Not in the cost: {counted(total.unmeasured_runs, 'unmeasured run')}."
    if total.nothing_to_land:
        yield f"Left out: {total.nothing_to_land:,} cancelled, or with nothing to land."
