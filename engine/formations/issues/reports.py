"""What Foundry has to say on an issue, given how its work stands.

An item's reason is never said, since it may quote a log or a path.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from stores.work import items
from stores.work.items import LandBlocked, Question, Section, State, WorkItem

WITHDRAWN = "withdrawn: its issue was closed, or lost its label"


@dataclass(frozen=True)
class Report:
    key: str
    """Each is said once."""
    text: str
    question: Question | None = None
    """In an agent's words, which are yet to be made safe to post."""
    closes: bool = False


def lead_of(piece: Sequence[WorkItem]) -> WorkItem:
    """A revert is other work than the issue's."""
    return items.lead_of(takewhile(lambda it: not it.reverts, piece))


def reports_on(piece: Sequence[WorkItem]) -> list[Report]:
    first, lead = piece[0], lead_of(piece)
    if not any(map(_has_begun, piece)):
        return []
    said = [Report(f"{first.id} started", f"Foundry has started work on this, as `{first.id}`.")]
    if pull := lead.outcome.pull_request:
        said.append(Report(f"{pull.url} proposed", f"Foundry has proposed a change: {pull.url}"))
    if question := question_of(lead):
        key = f"{lead.id} asked {question.asked_at} {question.text}"
        said.append(Report(key, "Foundry has a question.", question))
    elif not lead.state.is_live:
        said.append(_result(lead))
    return said


def question_of(item: WorkItem) -> Question | None:
    """Its agent's oldest, or else the one on which its review ended."""
    if item.is_asking:
        return item.questions[0]
    if item.state is State.NEEDS_DECISION and not item.stranded:
        options = item.outcome.options
        return Question(text=item.reason, options=options, session_id="", asked_at=item.placed_at)
    return None


def is_over(piece: Sequence[WorkItem]) -> bool:
    return lead_of(piece).state.section is Section.SETTLED


def _has_begun(item: WorkItem) -> bool:
    """One that is withdrawn as it starts gets no worktree."""
    ran = item.disposition is not None or not item.state.is_live
    return item.started_at is not None and ran and item.reason != WITHDRAWN


def _result(item: WorkItem) -> Report:
    outcome, key = item.outcome, f"{item.id} {item.state}"
    if item.state is State.CANCELLED:
        return Report(key, "A maintainer has stopped Foundry's work on this.")
    if item.state is not State.LANDED:
        is_ready = outcome.land_blocked == LandBlocked.AWAITING_OWNER
        how = "has a change ready" if is_ready else "could not finish this by itself"
        return Report(key, f"Foundry {how}, and is waiting for a maintainer.")
    if outcome.landed_commit is None:
        return Report(key, "Foundry found nothing to change for this.")
    if not outcome.pushed:
        return Report(key, f"This has landed as {outcome.landed_commit}, which is not yet pushed.")
    return Report(key, f"This has landed as {outcome.landed_commit}.", closes=True)
