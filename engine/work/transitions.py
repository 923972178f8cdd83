"""Every way a work item can change state. Each is a pure function that returns it or refuses."""

from collections.abc import Collection, Sequence
from datetime import datetime

from stores.errors import InvalidInput, Refused
from stores.text import one_line
from stores.work.items import Disposition, LandBlocked, OperatorAction, Section, State, WorkItem

READY = "ready"
HELD = "held by operator"
STOPPED = "stopped by operator"
ASKING = "waiting for your answer"
ANSWERED = "answered, and waiting its turn"
_A_MOMENT = 1e-5

_INSTEAD = {
    State.SUBMITTED: "cancel it",
    State.QUEUED: "hold or cancel it",
    State.HELD: "release or cancel it",
    State.RUNNING: "stop it",
    State.PRESERVED: "land, resume or close it",
    State.NEEDS_DECISION: "decide, resume or close it",
    State.FAILED: "resume or close it",
    State.LANDED: "revert it",
    State.CANCELLED: "resume it",
}


def require(item: WorkItem, allowed: bool, command: str, needs: str) -> None:
    if not allowed:
        raise Refused(
            f"{item.id} is {item.state}, and {command} needs {needs}."
            f" You can {_INSTEAD[item.state]}."
        )


def require_latest(item: WorkItem) -> None:
    if later := item.outcome.continued_by:
        raise Refused(f"The run of {item.id} has moved on, and is now {later}.")


def start(item: WorkItem, now: datetime) -> WorkItem:
    require(item, item.state is State.QUEUED, "start", "a queued item")
    return item.but(state=State.RUNNING, reason="running", started_at=now)


def park(item: WorkItem, reason: str) -> WorkItem:
    return item.but(parked=True, reason=one_line(reason))


def step_aside(item: WorkItem) -> WorkItem:
    return item.but(aside=True)


def unpark(item: WorkItem) -> WorkItem:
    return item.but(
        parked=False, aside=False, awaits_provider=None, unfit_providers=(), reason="running"
    )


def answer(item: WorkItem) -> WorkItem:
    """Its oldest question, if it has any."""
    is_last = len(item.questions) == 1 and item.aside
    return item.but(questions=item.questions[1:], reason=ANSWERED if is_last else item.reason)


def strand(item: WorkItem, reason: str, now: datetime) -> WorkItem:
    require(item, item.state is State.QUEUED, "stranding", "a queued item")
    return item.but(state=State.NEEDS_DECISION, reason=reason, settled_at=now, stranded=True)


def flag(item: WorkItem, reason: str, now: datetime) -> WorkItem:
    """It has nothing to run, and only stands for something that needs the owner."""
    require(item, item.state is State.QUEUED, "flagging", "a queued item")
    return item.but(state=State.NEEDS_DECISION, reason=one_line(reason), settled_at=now)


def settle(
    item: WorkItem, state: State, reason: str, disposition: Disposition | None, now: datetime
) -> WorkItem:
    """Work that was asked to stop ends `cancelled`, unless it had landed by then."""
    require(item, item.state is State.RUNNING, "settling", "a running item")
    if item.stop_requested and state is not State.LANDED:
        state, reason = State.CANCELLED, item.stop_reason or STOPPED
    if item.candidate_of and not _is_alarming(state, disposition or Disposition()):
        state, disposition = State.CANCELLED, disposition and disposition.but(verdict=None)
        if disposition and disposition.land_blocked == LandBlocked.AWAITING_OWNER:
            reason = "it passed its gates"
    reason = _with_warnings(reason, disposition or Disposition())
    return at_rest(item, now).but(state=state, reason=reason, disposition=disposition)


def _is_alarming(state: State, disposition: Disposition) -> bool:
    """A candidate needs its owner only for what its agent did outside its worktree."""
    altered = disposition.bypassed or disposition.land_blocked == LandBlocked.REPOSITORY_ALTERED
    return state is State.NEEDS_DECISION or bool(altered)


def at_rest(item: WorkItem, now: datetime) -> WorkItem:
    """Without all that only a running item has."""
    return item.but(
        settled_at=now,
        stop_requested=False,
        stop_reason=None,
        parked=False,
        aside=False,
        attention=None,
        awaits_provider=None,
        unfit_providers=(),
        merge_queue=None,
        questions=(),
        closed_to_messages=False,
        settles_as=None,
    )


def _with_warnings(reason: str, disposition: Disposition) -> str:
    """However the run ended, the owner must see these before they land its work."""
    reason = one_line(reason)
    for warning in filter(None, [disposition.bypassed, disposition.withheld]):
        if one_line(warning) not in reason:
            reason = f"{reason.rstrip('.')}; {one_line(warning, 900)}"
    return reason


def supersede(item: WorkItem, reason: str, disposition: Disposition, now: datetime) -> WorkItem:
    """What an open item was owed has reached trunk some other way."""
    require(item, item.state.section is Section.OPEN, "superseding", "an open item")
    return item.but(
        state=State.LANDED, reason=reason, disposition=disposition, settled_at=now, stranded=False
    )


def hold(item: WorkItem, origin: str) -> WorkItem:
    require(item, item.state is State.QUEUED, "hold", "a queued item")
    return _by_operator(item, "hold", origin).but(state=State.HELD, reason=HELD)


def release(item: WorkItem, origin: str, dead_dependencies: Collection[str] = ()) -> WorkItem:
    """A stranded item goes back without the dependencies that stranded it."""
    allowed = item.state is State.HELD or item.stranded
    require(item, allowed, "release", "a held item, or one stranded by a dependency")
    dropped = dead_dependencies if item.stranded else ()
    return _by_operator(item, "release", origin).but(
        state=State.QUEUED,
        reason=READY,
        settled_at=None,
        stranded=False,
        depends_on=tuple(id_ for id_ in item.depends_on if id_ not in dropped),
    )


def reword(item: WorkItem, objective: str) -> WorkItem:
    return item.but(objective=objective, reworded=True)


def move_up(item: WorkItem, lane: Collection[WorkItem]) -> WorkItem:
    """It takes the place of the lane's first, so it passes only the work that that one would."""
    first = min(lane, key=lambda it: (it.turn, it.id))
    return item if first.id == item.id else item.but(moved_up_to=first.turn - _A_MOMENT)


def cancel(item: WorkItem, origin: str, now: datetime) -> WorkItem:
    require(item, item.state.section is Section.QUEUED, "cancel", "an item that has not started")
    return _by_operator(item, "cancel", origin).but(
        state=State.CANCELLED, reason="cancelled by operator", settled_at=now
    )


def close(item: WorkItem, reason: str, origin: str, now: datetime) -> WorkItem:
    require(item, item.state.section is Section.OPEN, "close", "an open item")
    return _by_operator(item, "close", origin).but(
        state=State.CANCELLED, reason=one_line(reason), settled_at=now, stranded=False
    )


def request_stop(item: WorkItem, origin: str) -> WorkItem:
    require(item, item.state is State.RUNNING, "stop", "a running item")
    if item.stop_requested:
        return item
    return _by_operator(item, "stop", origin).but(stop_requested=True, reason="stopping")


def withdraw(item: WorkItem, reason: str, now: datetime, discard: bool = False) -> WorkItem:
    """Whatever asked for it has no more use for it. A running item is asked to stop."""
    require(item, item.state.section is not Section.SETTLED, "withdrawing", "an unsettled item")
    if item.state is State.RUNNING:
        return item.but(
            stop_requested=True, stop_reason=reason, discard_work=discard, reason="stopping"
        )
    return item.but(state=State.CANCELLED, reason=one_line(reason), settled_at=now, stranded=False)


def action_on(item: WorkItem, command: str, origin: str) -> OperatorAction:
    return OperatorAction(
        command=command,
        origin=origin,
        previous_state=item.state,
        previous_reason=item.reason,
        previous_settled_at=item.settled_at,
    )


def _by_operator(item: WorkItem, command: str, origin: str) -> WorkItem:
    return item.but(operator_action=action_on(item, command, origin))


def answer_from(decision: str, options: Sequence[str]) -> str:
    """A number stands for that one of the options offered."""
    offered = {str(number): option for number, option in enumerate(options, start=1)}
    if offered and len(decision) == 1 and decision.isdigit() and decision not in offered:
        raise InvalidInput(f"There is no option {decision}. Give 1 to {len(offered)}, or words.")
    return offered.get(decision, decision)


def ruling(question: str | None, answer: str) -> str:
    """An owner's decision, as agents are told it."""
    return f'Asked "{question}", the owner answered: {answer}' if question else answer
