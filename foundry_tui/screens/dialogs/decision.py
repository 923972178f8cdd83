"""The decision form. Anything that has a question for the owner asks it through this."""

import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, VerticalScroll
from textual.widgets import Label, Static

from foundry_tui.app_state import Draft
from foundry_tui.keys import Keys
from foundry_tui.reading.passages import Paragraph, page
from foundry_tui.screens.dialogs.form import Field
from foundry_tui.screens.dialogs.sending import SendingDialog
from foundry_tui.styles import BOLD, styled, stylesheet
from foundry_tui.widgets.composer import Composer
from foundry_tui.widgets.options import Options
from foundry_tui.widgets.pager import Pager
from foundry_tui.widgets.ticks import Ticks
from stores.errors import InvalidInput


@dataclass(frozen=True)
class OwnerQuestion:
    title: str
    text: str
    options: Sequence[str] = ()
    evidence: Sequence[Paragraph] = ()
    fields: Sequence[Field] = ()
    """What else the answer needs."""
    optional: bool = False
    """It may be sent with no answer."""
    in_words: bool = True
    """False if only one of the options will do."""
    members: Sequence[str] = ()
    """Whom the answer could reach."""
    reached: Sequence[str] = ()
    """Those of them that are ticked at first. If empty, all."""

    @property
    def hint(self) -> str:
        if self.optional:
            return "A decision, if you have one"
        return "Your own answer, or more on a choice" if self.options else "Your answer"

    @property
    def reminder(self) -> str:
        if not self.options:
            return "Type an answer."
        return f"Pick a choice by its digit{', or type an answer' * self.in_words}."


@dataclass(frozen=True)
class OwnerAnswer:
    """An offered choice, the owner's own words, or both."""

    choice: int | None
    """Counted from 1."""
    words: str
    fields: Draft = field(default_factory=dict)
    members: Sequence[str] = ()

    def in_words(self, options: Sequence[str]) -> str:
        chosen = options[self.choice - 1] if self.choice else ""
        return "\n\n".join(filter(None, [chosen, self.words]))


class DecisionForm(SendingDialog):
    DEFAULT_CSS = stylesheet(__file__)
    AUTO_FOCUS = "Options, Composer"
    BINDINGS: ClassVar[Keys] = [
        Binding("tab", "app.focus_next", "Next field"),
        Binding("ctrl+g", "edit", "Editor"),
        Binding("pagedown", "evidence(1)", show=False, priority=True),
        Binding("pageup", "evidence(-1)", show=False, priority=True),
    ]

    def __init__(
        self,
        question: OwnerQuestion,
        submit: Callable[[OwnerAnswer], Awaitable[str | None]],
        draft: Draft,
    ) -> None:
        """`submit` returns what to tell the owner, or raises a FoundryError to refuse."""
        super().__init__(question.title, draft)
        self._question = question
        self._submit = submit
        self._options = Options(question.options, int(draft.get("choice") or 0) or None)
        self._words = Composer(draft.get("words", ""), question.hint)
        self._fields = {f.name: f.widget(draft.get(f.name, f.value)) for f in question.fields}
        ticked = (
            json.loads(draft["members"])
            if "members" in draft
            else question.reached or question.members
        )
        self._members = Ticks(question.members, ticked)
        self._evidence = Pager("Evidence")

    def fields(self) -> ComposeResult:
        with VerticalScroll(id="question", can_focus=False):
            yield Static(styled((self._question.text, BOLD)))
            if self._question.options:
                yield self._options
        if self._question.in_words:
            yield self._words
        if self._question.members:
            yield Horizontal(Label("Reaches"), self._members, id="members")
        if self._fields:
            with Horizontal(id="fields"):
                for each in self._question.fields:
                    yield Label(styled("  ", each.label))
                    yield self._fields[each.name]
        if self._question.evidence:
            self._evidence.show(page(*self._question.evidence))
            yield self._evidence

    def on_mount(self) -> None:
        """If no answer is needed, a typed digit belongs to a field, and is not a decision."""
        if self._question.optional and self._fields:
            self.set_focus(next(iter(self._fields.values())))

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        labels = self.query("#fields Label").results(Label)
        for each, label in zip(self._question.fields, labels, strict=False):
            here = self._fields[each.name] is event.widget
            label.update(styled("▸ " if here else "  ", each.label), layout=False)

    def on_key(self, event: events.Key) -> None:
        """Typing on the choices begins an answer in words."""
        if self.focused is self._options and event.is_printable and self._question.in_words:
            event.stop()
            self._words.insert(str(event.character))
            self.set_focus(self._words)

    def on_paste(self, event: events.Paste) -> None:
        if self._question.in_words and self.focused not in (self._words, *self._fields.values()):
            self._words.insert(event.text)
            self.set_focus(self._words)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "edit" or self._question.in_words

    def action_edit(self) -> None:
        self._words.action_edit()

    def action_evidence(self, direction: int) -> None:
        self._evidence.action_leaf(direction)

    def entered(self) -> Draft:
        said = {"choice": str(self._options.chosen or ""), "words": self._words.value}
        return said | self._field_values() | {"members": json.dumps(self._members.ticked)}

    def _field_values(self) -> Draft:
        return {name: widget.value for name, widget in self._fields.items()}

    async def send(self) -> str | None:
        words, members = self._words.value.strip(), self._members.ticked
        answer = OwnerAnswer(self._options.chosen, words, self._field_values(), members)
        if not (answer.choice or answer.words or self._question.optional):
            raise InvalidInput(self._question.reminder)
        if self._question.members and not members:
            raise InvalidInput("Tick at least one member for it to reach.")
        return await self._submit(answer)
