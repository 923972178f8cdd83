"""Each control on an item: what it asks first, and what it calls."""

from collections.abc import Awaitable, Callable, Sequence

from engine.control import Store
from engine.control.work import follow_ups, item_controls, mending, messages
from engine.control.work.actions import Action
from foundry_tui.app_state import AppState, Draft
from foundry_tui.screens.dialogs.form import Field
from foundry_tui.screens.dialogs.new_task import agent_field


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


FIELDS: dict[Action, Callable[[AppState], list[Field]]] = {
    Action.RESUME: _guidance,
    Action.TELL: _message,
    Action.CLOSE: _reason,
    Action.REVERT: _reason,
}
CALLS: dict[Action, Callable[[Store, Sequence[str], Draft], Awaitable[object]]] = {
    Action.DECIDE: lambda store, ids, said: follow_ups.decide(store, ids, said["decision"]),
    Action.MEND: lambda store, ids, _: mending.mend_trunk(store, ids[0]),
    Action.LAND: lambda store, ids, _: follow_ups.land(store, ids),
    Action.RELEASE: lambda store, ids, _: item_controls.release(store, ids),
    Action.RESUME: lambda store, ids, said: follow_ups.resume(
        store, ids, note=said["note"], agent=said["agent"] or None
    ),
    Action.TELL: lambda store, ids, said: messages.tell(
        store, ids, said["text"], now=said["when"] == "now"
    ),
    Action.HOLD: lambda store, ids, _: item_controls.hold(store, ids),
    Action.STOP: lambda store, ids, _: item_controls.stop(store, ids),
    Action.CANCEL: lambda store, ids, _: item_controls.cancel(store, ids),
    Action.CLOSE: lambda store, ids, said: item_controls.close(store, ids, said["reason"]),
    Action.REVERT: lambda store, ids, said: follow_ups.revert(store, ids, said["reason"]),
}
