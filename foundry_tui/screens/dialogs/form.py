"""A form, described by its fields."""

import math
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from textwrap import wrap
from typing import ClassVar, TypeAlias

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Input, Static

from foundry_tui.app_state import Draft
from foundry_tui.keys import Keys
from foundry_tui.screens.dialogs.sending import SendingDialog
from foundry_tui.styles import KEY, MUTED, styled, stylesheet
from foundry_tui.text import clean
from foundry_tui.widgets.choice import Choice
from foundry_tui.widgets.composer import Composer
from foundry_tui.widgets.folder_input import FolderInput
from stores.errors import InvalidInput

Submit: TypeAlias = Callable[[Draft], Awaitable[str | None]]
YES_OR_NO = {"no": "no", "yes": "yes"}
_AROUND_A_LABEL, _NARROWEST_LABEL, _WIDEST_LABEL = 3, 13, 26


@dataclass(frozen=True)
class Field:
    name: str
    label: str
    value: str = ""
    hint: str = ""
    choices: Mapping[str, str] | None = None
    """The label of each value it may have. Without them it takes text."""
    prose: bool = False
    folder: bool = False

    def widget(self, value: str) -> Input | Composer | Choice:
        if self.choices:
            return Choice(self.choices, value)
        if self.prose:
            return Composer(clean(value), self.hint)
        text = clean(value).replace("\n", " ")
        line = FolderInput(text, self.hint) if self.folder else Input(text, self.hint, compact=True)
        line.cursor_blink = False
        return line


class _Row(Widget):
    """Draws its field's label itself, since each widget makes a form slower to open."""

    ALLOW_SELECT = False

    def __init__(self, label: str, field: Widget, indent: int) -> None:
        super().__init__(field, classes="field")
        self._lines = wrap(label, indent - _AROUND_A_LABEL)
        self._field = field
        field.styles.margin = (0, 0, 0, indent)
        self.styles.min_height = len(self._lines)

    def render(self) -> Content:
        here, label = self._field.has_focus, "\n  ".join(self._lines)
        return styled((f"▸ {label}", KEY) if here else (f"  {label}", MUTED))

    def on_descendant_focus(self) -> None:
        self.refresh()

    def on_descendant_blur(self) -> None:
        self.refresh()


def whole_number(text: str, label: str) -> int:
    digits = text.strip()
    if not (digits.isdecimal() and len(digits) < 10 and int(digits)):
        raise InvalidInput(f"{label}: give a whole number above 0.")
    return int(digits)


def amount(text: str, label: str) -> float:
    try:
        usd = float(text.strip().removeprefix("$"))
    except ValueError:
        usd = 0
    if not 0 < usd < math.inf:
        raise InvalidInput(f"{label}: give an amount above 0, like 5 or 2.50.")
    return usd


class Form(SendingDialog):
    DEFAULT_CSS = stylesheet(__file__)
    BINDINGS: ClassVar[Keys] = [
        Binding("tab,down", "app.focus_next", "Next field"),
        Binding("shift+tab,up", "app.focus_previous", show=False),
    ]

    def __init__(
        self,
        title: str,
        fields: Sequence[Field],
        submit: Submit,
        draft: Draft | None = None,
        intro: Content | None = None,
    ) -> None:
        super().__init__(title, {} if draft is None else draft)
        self._fields = fields
        self._submit = submit
        self._intro = intro
        self._widgets = {f.name: f.widget(self.draft.get(f.name, f.value)) for f in fields}

    def fields(self) -> ComposeResult:
        longest = max((len(field.label) for field in self._fields), default=0)
        width = min(max(longest + _AROUND_A_LABEL, _NARROWEST_LABEL), _WIDEST_LABEL)
        with VerticalScroll(id="fields", can_focus=False):
            if self._intro:
                yield Static(self._intro, id="intro")
            for field in self._fields:
                row = _Row(field.label, self._widgets[field.name], width)
                yield row.set_class(field.prose and field is not self._fields[-1], "-spaced")

    def on_screen_resume(self, event: events.ScreenResume) -> None:
        event.refresh_styles = False  # Each widget was styled as it was mounted.

    def entered(self) -> Draft:
        return {name: widget.value for name, widget in self._widgets.items()}

    def send(self) -> Awaitable[str | None]:
        return self._submit(self.entered())
