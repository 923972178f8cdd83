"""A form, described by its fields."""

import math
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, TypeAlias

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, VerticalScroll
from textual.content import Content
from textual.widgets import Input, Label, Static

from foundry_tui.app_state import Draft
from foundry_tui.keys import Keys
from foundry_tui.screens.dialogs.sending import SendingDialog
from foundry_tui.styles import styled, stylesheet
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
                spaced = field.prose and field is not self._fields[-1]
                with Horizontal(classes="field -spaced" if spaced else "field"):
                    label = Label(styled(field.label))
                    label.styles.width = width
                    yield label
                    yield self._widgets[field.name]

    def on_screen_resume(self, event: events.ScreenResume) -> None:
        event.refresh_styles = False  # Each widget was styled as it was mounted.

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        for field, label in zip(self._fields, self.query(Label), strict=False):
            here = self._widgets[field.name] is event.widget
            label.update(styled("▸ " if here else "  ", field.label), layout=False)
            label.set_class(here, "-here")

    def entered(self) -> Draft:
        return {name: widget.value for name, widget in self._widgets.items()}

    def send(self) -> Awaitable[str | None]:
        return self._submit(self.entered())
