"""The bottom line: the keys that apply just now, as many as fit."""

from textual.content import Content
from textual.widget import Widget

from foundry_tui.ink import KEY, ink, stylesheet
from foundry_tui.keys import Key, keys_of

_NEVER_DROPPED = ("help", "back", "quit")
_GAP = "  "


class KeyBar(Widget):
    DEFAULT_CSS = stylesheet(__file__)
    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__()
        self._text = Content()

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.update())

    def on_resize(self) -> None:
        self.update()

    def update(self) -> None:
        offered = [key for key in keys_of(self.screen) if key.binding.show and not key.obstacle]
        last = [_hint(key) for key in offered if key.binding.action in _NEVER_DROPPED]
        room = self.size.width + len(_GAP) - sum(hint.cell_length + len(_GAP) for hint in last)
        first = []
        for hint in (_hint(key) for key in offered if key.binding.action not in _NEVER_DROPPED):
            if (room := room - hint.cell_length - len(_GAP)) >= 0:
                first.append(hint)
        if (text := Content(_GAP).join([*first, *last])) != self._text:
            self._text = text
            self.refresh()

    def render(self) -> Content:
        return self._text


def _hint(key: Key) -> Content:
    return ink((key.names[0], KEY), f" {key.binding.description}")
