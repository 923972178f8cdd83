"""Why a codex turn failed. codex gives no code, only the sentence in its `turn.failed` record."""

import re
from datetime import UTC, date, datetime, timedelta

from engine.gateways.agents.result import AgentFailure, FailureKind
from engine.gateways.agents.streams.common import kind_of_status

# Matched at the start, where the words are codex's own and not a server's or a model's.
_OPENINGS = {
    FailureKind.USAGE_LIMIT: r"You.ve hit your usage limit",
    FailureKind.BILLING: r"Quota exceeded|To use Codex with your|Your workspace is out of credits",
    FailureKind.AUTH: r"Your access token could not be refreshed|Missing environment variable",
    FailureKind.SERVER: (
        r"We.re currently experiencing high demand|Selected model is at capacity"
        r"|Connection failed|stream disconnected|request timed out"
    ),
}
_STATUS = re.compile(r"(?:unexpected status|exceeded retry limit, last status:) (\d{3})")
_RESET = re.compile(
    r"[Tt]ry again at (?:(?P<day>\w{3} \d\d?)\w\w, (?P<year>\d{4}) )?(?P<time>\d\d?:\d\d [AP]M)"
)


def failure_from(message: str, written_on: date) -> AgentFailure:
    for kind, opening in _OPENINGS.items():
        if re.match(opening, message):
            return AgentFailure(kind, message, _reset(message, written_on))
    status = _STATUS.match(message)
    return AgentFailure(kind_of_status(int(status[1]) if status else None), message)


def _reset(message: str, written_on: date) -> datetime | None:
    """codex prints local time, without the seconds, and without the date if it is today's."""
    reset = _RESET.search(message)
    if reset is None:
        return None
    day = f"{reset['day']} {reset['year']}" if reset["day"] else f"{written_on:%b %d %Y}"
    try:
        minute = datetime.strptime(f"{day} {reset['time']}", "%b %d %Y %I:%M %p").astimezone(UTC)
        return minute + timedelta(minutes=1)
    except (ValueError, OverflowError):
        return None
