"""A campaign's cycles, a line to each."""

from textual.content import Content

from engine.control.campaign_report import Report
from foundry_tui.figures import cost
from foundry_tui.ink import BAD, CAUTION, MUTED, STATE_STYLES, column, flat, ink, spread, state_mark
from stores.work_item import State, WorkItem

_VERDICT = 9
_ROOM_FOR_THE_OBJECTIVE = 30
_UNLANDED = {
    "defect": ("✗", "defect", BAD),
    "remainder": ("◆", "partial", CAUTION),
    "blocked_on_decision": ("?", "asked", STATE_STYLES[State.NEEDS_DECISION]),
    "runner_error": ("✗", "failed", BAD),
    "complete": ("◆", "unlanded", CAUTION),
}


def cycles_of(report: Report) -> list[WorkItem]:
    return sorted(report.mission.cycles, key=lambda item: item.cycle or 0)


def cycle_line(item: WorkItem, report: Report, width: int) -> Content:
    about = flat(item.objective) if width >= _ROOM_FOR_THE_OBJECTIVE else ""
    digits = len(str(report.mission.campaign.cycles_completed))
    left = ink((f"{item.cycle:>{digits}} ", MUTED), _verdict(item), about)
    return spread(left, cost(report.of_item(item.id)), width)


def _verdict(item: WorkItem) -> Content:
    """A cycle that a later one carried forward is `cancelled`, which is not what came of it."""
    if item.state is not State.LANDED and item.outcome.verdict in _UNLANDED:
        mark, word, style = _UNLANDED[item.outcome.verdict]
        return ink((f"{mark} ", style), column(word, _VERDICT, style))
    if item.parked:
        return ink(state_mark(State.QUEUED), " ", column("waiting", _VERDICT, MUTED))
    word = "stopped" if item.state is State.CANCELLED else item.state
    style = STATE_STYLES.get(item.state, MUTED)
    return ink(state_mark(item.state), " ", column(word, _VERDICT, style))
