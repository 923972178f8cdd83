"""Each control on an item: its key, and how it reads."""

from dataclasses import dataclass, replace

from textual.binding import Binding

from engine.control.work.actions import Action
from engine.control.work.directions import Direction
from engine.control.work.queue import Row
from foundry_tui.keys import key


@dataclass(frozen=True)
class Offer:
    key: str
    label: str
    effect: str


@dataclass(frozen=True)
class Control(Offer):
    done: str
    """Goes before the items in the message that it took effect."""
    confirm: bool = False


CONTROLS = {
    Action.DECIDE: Control("a", "Answer", "The work continues with your answer", "Answered"),
    Action.MEND: Control(
        "m",
        "Mend",
        "Starts a task to make trunk green",
        "Queued a task to mend trunk for",
        confirm=True,
    ),
    Action.LAND: Control(
        "l", "Land", "Lands it as it is, if the gates pass", "Queued a landing for", confirm=True
    ),
    Action.RELEASE: Control("u", "Release", "Puts it back in the queue", "Released"),
    Action.RESUME: Control("r", "Resume", "Runs the agent again, from its work", "Resumed"),
    Action.TELL: Control("T", "Tell", "Sends its agent a message", "Told"),
    Action.HOLD: Control("h", "Hold", "It waits until you release it", "Held"),
    Action.STOP: Control(
        "s", "Stop", "Ends the agent, and keeps its work", "Stopping", confirm=True
    ),
    Action.CANCEL: Control("c", "Cancel", "Takes it out of the queue", "Cancelled", confirm=True),
    Action.CLOSE: Control("x", "Close", "Gives it all up; branches are kept", "Closed"),
    Action.REVERT: Control(
        "v", "Revert", "Undoes it with a new, gated commit", "Queued a revert of"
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
