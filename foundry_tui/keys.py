"""The keys that work just now. The key bar, the help and the palette are all made from these."""

from dataclasses import dataclass
from functools import cache
from typing import Any, TypeAlias

from textual.binding import Binding, BindingType
from textual.dom import DOMNode
from textual.keys import format_key
from textual.screen import Screen
from textual.widget import Widget

from foundry_tui.advice import RUN_ADVICE, advice_on

Keys: TypeAlias = list[BindingType]

_NAMES = {"escape": "esc", "enter": "enter", "pagedown": "pgdn", "pageup": "pgup"}


@dataclass(frozen=True)
class Key:
    owner: DOMNode
    binding: Binding
    names: tuple[str, ...]
    obstacle: str | None
    """Why it would do nothing just now."""

    @property
    def is_a_move(self) -> bool:
        return self.binding.action.startswith(("move(", "jump(", "leaf(", "pane("))


class Obstacles:
    """For a screen or widget whose keys do not always apply. They stay bound, to say why."""

    def obstacle(self, action: str) -> str | None:
        return None

    def suggestion(self) -> str | None:
        """The action to offer before the others."""
        return None

    def refuses(self, action: str) -> bool:
        """Says why, if so."""
        assert isinstance(self, Widget)
        if obstacle := self.obstacle(action):
            self.notify(obstacle, severity="warning")
        return obstacle is not None


def key(keys: str, action: str, label: str, tooltip: str = "", *, show: bool = True) -> Binding:
    return Binding(keys, action, label, show=show, tooltip=tooltip)


def keys_of(screen: Screen[Any]) -> list[Key]:
    """From the focused widget outwards. Textual's own keys, for editing text, are left out."""
    grouped: dict[tuple[DOMNode, str], list[Binding]] = {}
    for owner, binding, _, _ in screen.active_bindings.values():
        if binding.description and binding.action in _our_actions(owner.__class__):
            grouped.setdefault((owner, binding.action), []).append(binding)
    if screen.is_modal and advice_on(screen):  # It has priority, so it reaches past a dialog.
        grouped[screen.app, RUN_ADVICE.action] = [RUN_ADVICE]
    return [
        Key(
            owner,
            bindings[0],
            tuple(dict.fromkeys(map(name_of, bindings))),
            owner.obstacle(action) if isinstance(owner, Obstacles) else None,
        )
        for (owner, action), bindings in grouped.items()
    ]


@cache
def _our_actions(kind: type) -> set[str]:
    ours = (base for base in kind.__mro__ if base.__module__.startswith("foundry_tui"))
    return {binding.action for base in ours for binding in vars(base).get("BINDINGS", ())}


def name_of(binding: Binding) -> str:
    return binding.key_display or _NAMES.get(binding.key) or format_key(binding.key)
