"""How the history of a piece of work reads, on screen and on the command line alike."""

from __future__ import annotations

from typing import TYPE_CHECKING

from engine.control.work.queue import Detail, Row
from stores.text import dollars
from stores.work.items import WorkItem
from stores.work.runs import Attempt

if TYPE_CHECKING:  # A listing needs only `reason_of`.
    from engine.control.work.history import Episode, PricedAttempt
    from stores.work.inquiries import Inquiry

REVERTED = "Reverted"

_COMMANDS: dict[str | None, str] = {
    "resume": "Resumed",
    "decide": "Answered",
    "land": "Asked to land",
    "revert": "Asked to revert",
}
_CAUSES = {
    "first": "first try",
    "gates": "after red gates",
    "review": "after review",
    "hook": "after a refused commit",
    "conflict": "after a conflict",
    "owner": "after your message",
    "pull_request": "after its pull request",
}


def is_worth_telling(detail: Detail) -> bool:
    return len(detail.history) > 1 or any(each.attempts[1:] for each in detail.history)


def title(episode: Episode) -> str:
    if number := episode.item.candidate:
        return f"Candidate {number}" + f" by {episode.item.agent}" * bool(episode.item.agent)
    if episode.item.best_of:
        return f"Best of {episode.item.best_of}"
    if episode.item.taken_up:
        return "Taken up once trunk was green"
    return _COMMANDS.get(episode.command, "Resumed" if episode.item.follows else "Submitted")


def attempts(episode: Episode) -> list[tuple[PricedAttempt, str]]:
    """Each with what was wrong with it, which sent it back. None, if there was only one."""
    faults = [each.summary or "" for each in episode.attempts[1:]]
    return list(zip(episode.attempts, [*faults, ""], strict=True)) if faults else []


def cause(attempt: Attempt) -> str:
    return _CAUSES.get(attempt.cause, attempt.cause)


def spent(usd: float | None) -> str:
    return "" if usd is None else dollars(usd)


def ending(episode: Episode) -> list[str]:
    """How its run ended, and then whether its work was left out or closed."""
    item, ended = episode.item, episode.ended
    lines = [f"{episode.need}: {_without_code(ended)}" if episode.need else ended.reason]
    if item.outcome.left_out:
        return [*lines, f"Left out: {item.outcome.landed_by} landed other work in its place"]
    action = item.operator_action
    if action and action.command == "close":
        return [*(lines if episode.need else []), f"You closed it: {item.reason}"]
    return lines


def reason_of(row: Row) -> str:
    if revert := row.reverted_by:
        asked = next(it for it in reversed(row.piece) if it.reverts)
        why = (asked.note or "").rstrip(".")
        return "; ".join(filter(None, [why, f"the revert {revert.reason}"]))
    if row.item.is_asking:
        return row.question
    return _without_code(row.latest) if row.need else row.latest.reason


def _without_code(item: WorkItem) -> str:
    """Its need says in words what the code would say again."""
    return item.reason.removeprefix(f"{item.outcome.land_blocked}: ")


def how_to_recover(item: WorkItem) -> str | None:
    ref = item.outcome.archived_as
    return ref and f"`git branch recovered {ref}` brings its work back"


def answer_to(inquiry: Inquiry) -> str:
    if inquiry.is_open:
        return "An agent is reading the work…"
    return inquiry.answer or f"No answer: {inquiry.failure}"
