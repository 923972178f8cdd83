"""The decision form. Anything that has a question for the owner asks it through this."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.widgets import Static

from foundry_tui.desk import Draft
from foundry_tui.ink import BOLD, ink, stylesheet
from foundry_tui.keys import Keys
from foundry_tui.reading.passages import Paragraph, page
from foundry_tui.screens.dialogs.sending import SendingDialog
from foundry_tui.widgets.composer import Composer
from foundry_tui.widgets.options import Options
from foundry_tui.widgets.pager import Pager
from stores.errors import InvalidInput


@dataclass(frozen=True)
class Question:
    title: str
    text: str
    options: Sequence[str] = ()
    evidence: Sequence[Paragraph] = ()


@dataclass(frozen=True)
class Answer:
    """An offered choice, the owner's own words, or both."""

    choice: int | None
    """Counted from 1."""
    words: str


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
        self, question: Question, submit: Callable[[Answer], Awaitable[str | None]], draft: Draft
    ) -> None:
        """`submit` returns what to tell the owner, or raises a FoundryError to refuse."""
        super().__init__(question.title, draft)
        self._question = question
        self._submit = submit
        self._options = Options(question.options, int(draft.get("choice") or 0) or None)
        hint = "Or type your own answer, or add to a choice" if question.options else "Your answer"
        self._words = Composer(draft.get("words", ""), hint)
        self._evidence = Pager("Evidence")

    def fields(self) -> ComposeResult:
        with VerticalScroll(id="question", can_focus=False):
            yield Static(ink((self._question.text, BOLD)))
            if self._question.options:
                yield self._options
        yield self._words
        if self._question.evidence:
            self._evidence.show(page(*self._question.evidence))
            yield self._evidence

    def on_key(self, event: events.Key) -> None:
        """Typing on the choices begins an answer in words."""
        if self.focused is self._options and event.is_printable:
            event.stop()
            self._words.insert(str(event.character))
            self.set_focus(self._words)

    def on_paste(self, event: events.Paste) -> None:
        if self.focused is not self._words:
            self._words.insert(event.text)
            self.set_focus(self._words)

    def action_edit(self) -> None:
        self._words.action_edit()

    def action_evidence(self, direction: int) -> None:
        self._evidence.action_leaf(direction)

    def entered(self) -> Draft:
        return {"choice": str(self._options.chosen or ""), "words": self._words.value}

    async def send(self) -> str | None:
        answer = Answer(self._options.chosen, self._words.value.strip())
        if answer.choice is None and not answer.words:
            pick = "Pick a choice by its digit, or type" if self._question.options else "Type"
            raise InvalidInput(f"{pick} an answer.")
        return await self._submit(answer)
