"""What the owner can do to an item as it stands."""

from dataclasses import replace
from enum import StrEnum

from engine.control.work.needs import Need
from engine.control.work.queue import Row
from engine.formations.missions.initiative_state.snapshots import own_project
from engine.work import transitions
from stores import times
from stores.errors import Refused
from stores.work.items import Kind, LandBlocked, Section, State, WorkItem


class Action(StrEnum):
    """In the order in which to offer them, after the one that fits."""

    DECIDE = "decide"
    MEND = "mend"
    LAND = "land"
    RELEASE = "release"
    RESUME = "resume"
    TELL = "tell"
    HOLD = "hold"
    STOP = "stop"
    CANCEL = "cancel"
    CLOSE = "close"
    REVERT = "revert"


_FITS: dict[Need, Action] = {
    Need.QUESTION: Action.DECIDE,
    Need.ENVIRONMENT: Action.LAND,
    Need.TRUNK_RED: Action.MEND,
    Need.NEVER_RAN: Action.RELEASE,
    **dict.fromkeys(
        [Need.READY, Need.PUSH_FAILED, Need.CHECKOUT, Need.LANDING_FAILED, Need.FLAKY], Action.LAND
    ),
}
"""Any other need is for an agent to mend: landing would fail the same way, or land a fault."""


def available(row: Row) -> list[Action]:
    """The one that fits its need comes first."""
    fits = row.need and _FITS.get(row.need, Action.RESUME)
    allowed = (action for action in Action if refusal(action, target(action, row)) is None)
    return sorted(allowed, key=lambda action: action is not fits)


def target(action: Action, row: Row) -> Row:
    """What a control on the row is given. A setback goes on with the owner's last words."""
    if row.setback and action in (Action.RESUME, Action.RELEASE):
        return replace(row, item=row.setback, setback=None, follow_up=None)
    return row


def refusal(action: Action, row: Row) -> str | None:
    return Refused.by(lambda: require(action, row))


def require(action: Action, row: Row) -> None:
    """Raises Refused, saying why and what would apply instead."""
    item, now = row.item, times.now()
    match action:
        case Action.HOLD:
            transitions.hold(item, "")
        case Action.RELEASE:
            transitions.release(item, "")
        case Action.CANCEL:
            transitions.cancel(item, "", now)
        case Action.CLOSE:
            transitions.close(item, "", "", now)
        case Action.STOP:
            transitions.request_stop(item, "")
        case Action.TELL:
            _require_listening(item)
        case Action.DECIDE if item.questions:
            _require_listening(item)
        case Action.MEND:
            red = item.outcome.land_blocked == LandBlocked.TRUNK_RED
            held_up = red and item.state.section is Section.OPEN and not row.being_followed_up
            transitions.require(item, held_up, action, "an item that a red trunk is holding up")
        case Action.RESUME | Action.LAND if item.attention and not item.stop_requested:
            proposed = item.outcome.pull_request
            if (
                action is Action.LAND
                and proposed
                and item.outcome.preservation_ref == proposed.branch
            ):
                raise Refused(f"All the work of {item.id} is in {proposed.url}. You can resume it.")
        case _:
            _require_follow_up(action, row)


def _require_listening(item: WorkItem) -> None:
    if item.state is State.LANDED:
        raise Refused(f"{item.id} has landed, so its agent has gone. {_follow_up_on(item)}")
    if item.state.section is Section.OPEN or item.state is State.CANCELLED:
        raise Refused(
            f"{item.id} is {item.state}, so its agent has gone. Follow it up with"
            f' `foundry queue resume {item.id[:11]} --note "..."`.'
        )
    if item.routine or item.kind is Kind.LOOP:
        raise Refused(f"{item.id} has no agent that would read a message.")
    if item.stop_requested:
        raise Refused(f"{item.id} is stopping. Once it has, resume it with a note.")
    if item.aside and item.outcome.pull_request and not item.questions:
        instead = "resume it with a note" if item.attention else "comment on a line there"
        raise Refused(
            f"It is too late to tell {item.id}: it waits on {item.outcome.pull_request.url}."
            f" You can {instead}."
        )
    if item.closed_to_messages:
        raise Refused(
            f"It is too late to tell {item.id}: its change is already being landed or put away."
            f" {_follow_up_on(item)}"
        )


def _follow_up_on(item: WorkItem) -> str:
    return f'Give landed work a follow-up, with `foundry queue follow-up {item.id[:11]} "..."`.'


def _require_follow_up(action: Action, row: Row) -> None:
    item, follow_up = row.item, row.follow_up
    unlanded = item.state.section is Section.OPEN or item.state is State.CANCELLED
    if item.kind is Kind.LOOP:
        raise Refused(f"{item.id} stands for a loop worked by hand. See `foundry loop status`.")
    transitions.require_latest(item)
    if item.candidate_of and row.lead.id != item.id and row.lead.state.is_live:
        raise Refused(
            f"{item.id} is a candidate, and {row.lead.id} is still under way. Stop that first."
        )
    if item.outcome.left_out and action is not Action.REVERT:
        raise Refused(
            f"{item.id} was left out when {item.outcome.landed_by} landed."
            f" `foundry queue show {item.id[:11]}` says where its work is kept."
        )
    if item.stranded and action is not Action.RESUME:
        raise Refused(
            f"{item.id} never ran: it {item.reason}. You can release, resume or close it."
        )
    if item.campaign and action in (Action.DECIDE, Action.RESUME):
        raise Refused(
            f"{item.id} belongs to a campaign, which carries its work on."
            f" See `foundry campaign show {item.campaign}`."
        )
    if item.source and item.project == own_project(item.source.ref):
        raise Refused(
            f"{item.id} belongs to an initiative. See `foundry initiative show {item.source.ref}`."
        )
    if action is Action.DECIDE:
        transitions.require(item, item.state is State.NEEDS_DECISION, action, "a question")
    elif action is Action.REVERT:
        transitions.require(item, item.state is State.LANDED, action, "a landing")
        if item.outcome.landed_commit is None:
            raise Refused(f"{item.id} put nothing on trunk, so there is nothing to revert.")
        if item.outcome.superseded and not item.outcome.landed_by:
            raise Refused(f"{item.id} was {item.reason}. Revert what landed that commit.")
    else:
        transitions.require(item, unlanded, action, "an item that ended without landing")
    if action is Action.LAND and item.outcome.preservation_ref is None and not item.is_unpreserved:
        raise Refused(f"{item.id} has no preserved work to land. You can resume it.")
    if follow_up and follow_up.state.is_live:
        raise Refused(f"{item.id} is already being followed up by {follow_up.id}.")
    if (
        action is Action.REVERT
        and follow_up
        and follow_up.reverts
        and follow_up.state is State.LANDED
    ):
        raise Refused(f"{item.id} was already reverted by {follow_up.id}.")
