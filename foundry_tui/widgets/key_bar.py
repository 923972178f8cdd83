"""The bottom line: the keys that apply just now, as many as fit."""

from textual.content import Content
from textual.widget import Widget

from foundry_tui.keys import Key, Obstacles, keys_of
from foundry_tui.styles import KEY, styled, stylesheet

_LAST = ("back", "help", "quit")
# These claim their room before the rest.
_FAVOURED = (*_LAST, "run_advice", "send", "comment", "open", "turn(1)", "search", "tick")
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
        first = self.screen.suggestion() if isinstance(self.screen, Obstacles) else None
        offered.sort(key=lambda key: key.binding.action != first)
        room, hints = self.size.width + len(_GAP), {}
        for key in sorted(offered, key=lambda key: key.binding.action not in _FAVOURED):
            if (hint := _hint(key)).cell_length + len(_GAP) <= room:
                room -= hint.cell_length + len(_GAP)
                hints[key] = hint
        in_order = sorted(offered, key=lambda key: key.binding.action in _LAST)
        text = Content(_GAP).join(hints[key] for key in in_order if key in hints)
        if text != self._text:
            self._text = text
            self.refresh()

    def render(self) -> Content:
        return self._text


def _hint(key: Key) -> Content:
    return styled((key.names[0], KEY), f" {key.binding.description}")
