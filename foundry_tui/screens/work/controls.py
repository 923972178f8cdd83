"""Each control on an item: its key, what it asks first, and what it calls."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace

from textual.binding import Binding

from engine.control import Store
from engine.control.work import follow_ups, item_controls, mending, messages
from engine.control.work.actions import Action
from engine.control.work.directions import Direction
from engine.control.work.queue import Row
from foundry_tui.app_state import AppState, Draft
from foundry_tui.keys import key
from foundry_tui.screens.dialogs.form import Field
from foundry_tui.screens.dialogs.new_task import agent_field


@dataclass(frozen=True)
class Offer:
    key: str
    label: str
    effect: str


@dataclass(frozen=True)
class Control(Offer):
    done: str
    """Goes before the items in the message that it took effect."""
    apply: Callable[[Store, Sequence[str], Draft], Awaitable[object]]
    confirm: bool = False
    fields: Callable[[AppState], list[Field]] | None = None


def _reason(app_state: AppState) -> list[Field]:
    return [Field("reason", "Reason", hint="Why, for whoever reads this later", prose=True)]


def _guidance(app_state: AppState) -> list[Field]:
    note = Field("note", "Note", hint="Anything the agent should know (optional)", prose=True)
    return [note, agent_field(app_state, "the same as before")]


def _message(app_state: AppState) -> list[Field]:
    return [
        Field("text", "Message", hint="It binds the agent and the reviewer", prose=True),
        Field("when", "Deliver", "soon", choices={"soon": "when it can", "now": "interrupt now"}),
    ]


CONTROLS = {
    Action.DECIDE: Control(
        "a",
        "Answer",
        "The work continues with your answer",
        "Answered",
        lambda store, ids, said: follow_ups.decide(store, ids, said["decision"]),
    ),
    Action.MEND: Control(
        "m",
        "Mend",
        "Starts a task to make trunk green",
        "Queued a task to mend trunk for",
        lambda store, ids, _: mending.mend_trunk(store, ids[0]),
        confirm=True,
    ),
    Action.LAND: Control(
        "l",
        "Land",
        "Lands it as it is, if the gates pass",
        "Queued a landing for",
        lambda store, ids, _: follow_ups.land(store, ids),
        confirm=True,
    ),
    Action.RELEASE: Control(
        "u",
        "Release",
        "Puts it back in the queue",
        "Released",
        lambda store, ids, _: item_controls.release(store, ids),
    ),
    Action.RESUME: Control(
        "r",
        "Resume",
        "Runs the agent again, from its work",
        "Resumed",
        lambda store, ids, said: follow_ups.resume(
            store, ids, note=said["note"], agent=said["agent"] or None
        ),
        fields=_guidance,
    ),
    Action.TELL: Control(
        "T",
        "Tell",
        "Sends its agent a message",
        "Told",
        lambda store, ids, said: messages.tell(store, ids, said["text"], now=said["when"] == "now"),
        fields=_message,
    ),
    Action.HOLD: Control(
        "h",
        "Hold",
        "It waits until you release it",
        "Held",
        lambda store, ids, _: item_controls.hold(store, ids),
    ),
    Action.STOP: Control(
        "s",
        "Stop",
        "Ends the agent, and keeps its work",
        "Stopping",
        lambda store, ids, _: item_controls.stop(store, ids),
        confirm=True,
    ),
    Action.CANCEL: Control(
        "c",
        "Cancel",
        "Takes it out of the queue",
        "Cancelled",
        lambda store, ids, _: item_controls.cancel(store, ids),
        confirm=True,
    ),
    Action.CLOSE: Control(
        "x",
        "Close",
        "Gives it all up; branches are kept",
        "Closed",
        lambda store, ids, said: item_controls.close(store, ids, said["reason"]),
        fields=_reason,
    ),
    Action.REVERT: Control(
        "v",
        "Revert",
        "Undoes it with a new, gated commit",
        "Queued a revert of",
        lambda store, ids, said: follow_ups.revert(store, ids, said["reason"]),
        fields=_reason,
    ),
}

DIRECTIONS = {
    Direction.EDIT: Offer("e", "Edit", "The agent and the reviewer get the new words"),
    Direction.TOP: Offer("K", "Top", "Makes it the next of its lane"),
    Direction.FOLLOW_UP: Offer("f", "Follow up", "A new task that is told this one's history"),
    Direction.ASK: Offer("i", "Ask", "A read-only agent answers from the work"),
}
DIFF = Offer("d", "Diff", "Its change, file by file")
SHELL = Offer("!", "Shell", "Your changes join the work")
_ON_A_PULL_REQUEST = {
    Action.RESUME: "An agent mends it, on the same branch",
    Action.LAND: "Pushes the repair, if the gates pass",
    Action.STOP: "Stops following it; it stays open",
}


def control_on(row: Row, action: Action) -> Control:
    if action is Action.REVERT and row.reverted_by:
        return replace(CONTROLS[action], effect="Undoes the revert, so the change is back")
    if action is Action.TELL and row.item.is_asking:
        return replace(CONTROLS[action], effect="Answers its question in your own words")
    if row.item.attention and action in _ON_A_PULL_REQUEST:
        return replace(CONTROLS[action], effect=_ON_A_PULL_REQUEST[action])
    return CONTROLS[action]


def control_keys() -> list[Binding]:
    return [
        key(control.key, f"control('{action}')", control.label, control.effect)
        for action, control in CONTROLS.items()
    ]
